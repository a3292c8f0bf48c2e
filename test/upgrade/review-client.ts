import type { Correction } from '../../src/choroid/correction.ts';
import type { OpenFrameResponse } from '../../src/review/messages.ts';

/** Sends a request to the review server at `url`, which includes the token. Throws unless the status is 200. */
async function requestFrame(url: string, source: string, frame: number, init?: RequestInit): Promise<unknown> {
  const query = new URLSearchParams({ source, frame: `${frame}` });
  const response = await fetch(`${url.replace('/?', '/scan?')}&${query}`, init);
  if (!response.ok)
    throw new Error(`HTTP ${response.status} for frame ${frame} of ${source}: ${await response.text()}`);
  return response.json();
}

export const openFrame = async (url: string, source: string, frame = 0): Promise<OpenFrameResponse> =>
  (await requestFrame(url, source, frame)) as OpenFrameResponse;

/** Appends `edits` to the frame's correction, and sets its `verdict`. */
export async function reviewFrame(
  url: string,
  source: string,
  frame: number,
  { edits = [], verdict }: Partial<Correction>,
): Promise<void> {
  const { revision, correction } = await openFrame(url, source, frame);
  const body = { revision, correction: { ...correction, edits: [...correction.edits, ...edits], verdict } };
  await requestFrame(url, source, frame, { method: 'PUT', body: JSON.stringify(body) });
}
