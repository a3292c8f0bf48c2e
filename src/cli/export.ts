import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import path from 'node:path';
import { UsageError } from '../util/errors.ts';
import { writeJson } from '../formats/json.ts';
import { exportOnnx } from '../models/export.ts';
import { readModel } from '../models/model.ts';
import { toPluginReferences, loadCatalog } from '../plugins/open-graph.ts';
import { writeFileAtomic } from '../util/atomic-write.ts';

interface ExportFlags {
  model: string;
  output: string;
  size?: string;
  overwrite?: boolean;
  plugin?: string[];
}

function parseSize(text: string) {
  const [, width, height] = /^([1-9]\d{0,3}),([1-9]\d{0,3})$/.exec(text) ?? [];
  if (!width) throw new UsageError(`--size must be a width and a height in pixels, such as 768,496, but is "${text}".`);
  return { width: Number(width), height: Number(height) };
}

export async function runExportCommand({ model, output, size, overwrite, plugin }: ExportFlags): Promise<void> {
  if (!/\.onnx$/i.test(output))
    throw new UsageError(`--output must name an .onnx file, such as model.onnx, but is "${output}".`);
  const descriptionFile = `${output}.json`;
  const fixedSize = size === undefined ? undefined : parseSize(size);
  const existingFile = [output, descriptionFile].find((file) => existsSync(file));
  if (existingFile && !overwrite)
    throw new UsageError(`${existingFile} exists. Choose another --output, or pass --overwrite.`);
  await loadCatalog(toPluginReferences(plugin));
  const { onnx, description } = exportOnnx(await readModel(model), fixedSize);
  await mkdir(path.dirname(output), { recursive: true });
  await writeFileAtomic(output, Buffer.from(onnx));
  await writeJson(descriptionFile, description);
  console.log(`Wrote ${output}. ${descriptionFile} describes its input and outputs.`);
}
