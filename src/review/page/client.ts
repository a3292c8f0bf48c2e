import type { FrameSummary } from '../../report/contents.ts';
import type { SaveRequest, OpenFrameResponse, SaveResponse } from '../messages.ts';

const token = new URLSearchParams(location.search).get('token') ?? '';

export const getFrameQuery = ({ source, frame }: FrameSummary): string =>
  `source=${encodeURIComponent(source)}&frame=${frame}`;

async function sendRequest(route: string, summary: FrameSummary, options?: RequestInit): Promise<Response> {
  const response = await fetch(`${route}?token=${token}&${getFrameQuery(summary)}`, options).catch(() => {
    throw new Error('The server does not answer. Is “pipeline review” still running?');
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const fetchFrame = async (summary: FrameSummary): Promise<OpenFrameResponse> =>
  (await sendRequest('scan', summary)).json();

/** The caller must revoke the object URL in the image's `src`. */
export async function fetchImage(summary: FrameSummary): Promise<HTMLImageElement> {
  const image = new Image();
  image.src = URL.createObjectURL(await (await sendRequest('picture', summary)).blob());
  await image.decode();
  return image;
}

export async function sendSaveRequest(summary: FrameSummary, saveRequest: SaveRequest): Promise<SaveResponse> {
  const options = { method: 'PUT', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(saveRequest) };
  return (await sendRequest('scan', summary, options)).json();
}
