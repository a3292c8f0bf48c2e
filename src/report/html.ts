import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { getInstalledPath } from '../util/installation.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';
import { REPORT_FILE } from '../results/layout.ts';
import type { FrameSummary, Report } from './contents.ts';

export { REPORT_FILE };

/** The data that each page reads with `readEmbeddedData`. */
interface PageData {
  report: Report;
  review: FrameSummary[];
}

export const readBuiltPage = (name: string): Promise<string> =>
  readFile(getInstalledPath('dist', 'pages', name), 'utf8');

/** Returns self-contained HTML with inline script and style. `data` is embedded as JSON, with `<` escaped. */
export async function renderPage<Name extends keyof PageData>(name: Name, data: PageData[Name]): Promise<string> {
  const [style, script] = await Promise.all([readBuiltPage(`${name}.css`), readBuiltPage(`${name}.js`)]);
  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Choroid ${name}</title><link rel="icon" href="data:,"><style>${style}</style>
<body><script id="data" type="application/json">${JSON.stringify(data).replaceAll('<', '\\u003c')}</script>
<script type="module">${script}</script></body></html>
`;
}

export async function writeReport(directory: string, report: Report): Promise<void> {
  await writeFileAtomic(path.join(directory, REPORT_FILE), await renderPage('report', report));
}
