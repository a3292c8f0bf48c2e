import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { checkGraph } from '../../src/graphs/check.ts';
import { readGraphFile, getShippedGraphPath } from '../../src/graphs/graph-file.ts';
import type { InvalidGraphError } from '../../src/graphs/problems.ts';
import { expandGraph, openGraph } from '../../src/plugins/open-graph.ts';
import { catalog as productCatalog } from '../../src/stages/catalog.ts';
import { writeTestFile, createTempDirectory } from '../support/files.ts';
import { catalog } from './catalog.ts';

const resolvePath = createTempDirectory();

const listProblems = (document: unknown, values = {}, stages = catalog) =>
  checkGraph(document, { name: 'test', catalog: stages, values }).then(
    () => [],
    ({ problems }: InvalidGraphError) =>
      problems.map(({ path, message, suggestion }) => `${path}: ${message} ${suggestion}`),
  );

const createGraphDocument = (...stages: [string, unknown?][]) => ({
  format: 1,
  stages: stages.map(([id, from]) => ({ id, type: id.replace(/\d.*/, ''), from })),
});

test('every problem is reported at once, with its path and a suggestion', async () => {
  const document = {
    format: 1,
    descripton: 'x',
    parameters: { size: { type: 'number', default: 1 }, input: { type: 'list', required: true } },
    stages: [
      { id: 'count', type: 'count', options: { too: 3, from: '$sise' } },
      { id: 'wrong', type: 'wokr', from: 'count' },
      {
        id: 'work',
        type: 'work',
        from: 'cont',
        bufer: {},
        options: { times: 'two', fault: { at: '$size', kind: 'bog', when: 1 } },
      },
      { id: 'work', type: 'draw', from: 'wrong' },
      { id: 'draw', type: 'draw', from: 'work' },
      { id: 'keep', type: 'keep-total', from: 'draw' },
      { id: 'pair', type: 'pair', from: { left: 'work', rigth: 'work' } },
    ],
  };
  expect(await listProblems(document, { size: '1.5', szie: '2' })).toMatchInlineSnapshot(`
    [
      "$.descripton: Unknown key "descripton". Did you mean "description"?",
      "$.parameters: The graph has no parameter "szie". Did you mean "size"?",
      "$.parameters.input: No value for "input". Give --input.",
      "$.stages[0].options.from: The graph has no parameter "sise". Did you mean "size"?",
      "$.stages[0].options.too: Unknown key "too". Did you mean "to"?",
      "$.stages[1].type: Unknown stage type "wokr". Did you mean "work"?",
      "$.stages[2].bufer: Unknown key "bufer". Did you mean "buffer"?",
      "$.stages[2].options.times: Found "two": expected number. Change the value.",
      "$.stages[2].options.fault.at: Found 1.5: expected int. It comes from the parameter "size" (--set size=...).",
      "$.stages[2].options.fault.kind: Found "bog": expected one of "input"|"bug"|"exit"|"function". Did you mean "bug"?",
      "$.stages[2].options.fault.when: Unknown key "when". Choose from: at, kind.",
      "$.stages[3].id: The id "work" is already in use. Give each stage its own id.",
      "$.stages[2].from: No stage has the id "cont". Did you mean "count"?",
      "$.stages[5].from: "keep" takes a total, but "draw" emits numbers. Add a stage that emits a total.",
      "$.stages[6].from.rigth: "pair" has no input "rigth". Did you mean "right"?",
      "$.stages[6].from.right: Nothing feeds the input "right", which takes numbers. Connect one of: count, work, draw.",
      "$.stages[6]: Nothing reads from "pair". Connect it to another stage, or remove it.",
    ]
  `);
});

test('a cycle is rejected', async () => {
  expect(await listProblems(createGraphDocument(['work1', 'work2'], ['work2', 'work1'], ['keep', 'work2']))).toEqual([
    expect.stringContaining('on a cycle'),
  ]);
});

test('topologies that could deadlock or mispair items are rejected', async () => {
  const unevenJoin = createGraphDocument(
    ['count'],
    ['work', 'count'],
    ['count2'],
    ['pair', { left: 'work', right: 'count2' }],
    ['keep', 'pair'],
  );
  expect(await listProblems(unevenJoin)).toEqual([
    expect.stringMatching(/^\$.stages\[3\].from: .*come from: count, count2/),
  ]);
  const sameTwice = createGraphDocument(
    ['count'],
    ['work1', 'count'],
    ['work2', 'count'],
    ['keep', ['work1', 'work2']],
  );
  expect(await listProblems(sameTwice)).toEqual([
    expect.stringContaining('could stall the other consumers of "count"'),
  ]);
  const crossed = createGraphDocument(
    ['count1'],
    ['count2'],
    ['keep1', ['count1', 'count2']],
    ['keep2', ['count2', 'count1']],
  );
  expect(await listProblems(crossed)).toHaveLength(2);
});

test.each([
  null,
  3,
  [],
  {},
  { format: 2, stages: [] },
  { format: 1, stages: [null, 'x', { id: 'constructor', type: 'constructor' }] },
])('%j is rejected without a crash', async (document) =>
  expect((await listProblems(document)).length).toBeGreaterThan(0),
);

test('parameters are substituted into options, and enable or disable sources', async () => {
  const document = {
    format: 1,
    parameters: { to: { type: 'number' }, label: { type: 'text', default: '007' } },
    stages: [
      { id: 'a', type: 'count', if: 'to', options: { to: '$to' } },
      { id: 'b', type: 'count', unless: 'to' },
      { id: 'keep', type: 'keep', from: ['a', 'b'] },
    ],
  };
  const graphWithValues = await checkGraph(document, { name: 'test', catalog, values: { to: '.5e1', label: '230' } });
  expect(graphWithValues.parameters).toEqual({ to: 5, label: '230' });
  expect(graphWithValues.nodes).toMatchObject([{ enabled: true, options: { to: 5 } }, { enabled: false }, {}]);
  expect((await checkGraph(document, { name: 'test', catalog })).nodes).toMatchObject([
    { enabled: false },
    { enabled: true },
    {},
  ]);
});

test.each(readdirSync(getShippedGraphPath('')).filter((name) => name.endsWith('.graph.json')))(
  '%s is valid',
  async (name) => {
    const graph = await openGraph(
      { document: await readGraphFile(name), file: getShippedGraphPath(name) },
      { partial: true },
    );
    expect(graph.nodes.at(-1)!.stage.kind).toBe('sink');
  },
);

test('training on labelled scans starts from the bundled model, unless a network is named', async () => {
  const file = getShippedGraphPath('train.graph.json');
  const getInitialModelParameters = async (values: Record<string, unknown>) => {
    const { model, simulatedShare } = (await openGraph({ document: await readGraphFile(file), file }, { values }))
      .parameters;
    return [model, simulatedShare];
  };
  expect(await getInitialModelParameters({ input: ['x'] })).toEqual(['bundled', 0.2]);
  expect(await getInitialModelParameters({ input: ['x'], network: 'unet' })).toEqual([undefined, undefined]);
  expect(await getInitialModelParameters({})).toEqual([undefined, undefined]);
});

test('an invalid network or mask legend is reported before the run starts', async () => {
  const file = getShippedGraphPath('train.graph.json');
  const { document: train } = await expandGraph({ document: await readGraphFile(file), file });
  const checkValues = (values: object) => listProblems(train, { input: ['x'], ...values }, productCatalog);
  expect(await checkValues({ network: 'compact-unt' })).toEqual([
    expect.stringContaining('Did you mean "compact-unet"?'),
  ]);
  expect(await checkValues({ network: '{"name":"compact-unet","width":[4]}' })).toEqual([
    expect.stringContaining('Did you mean "widths"?'),
  ]);
  expect(await checkValues({ choroid: '230', retina: '26-230' })).toEqual([
    expect.stringContaining('retina and choroid share a value'),
  ]);
  expect(await checkValues({ choroid: 'red' })).toEqual([
    expect.stringMatching(/expected values such as 230.*--set choroid=/),
  ]);
  expect(await checkValues({ retina: '1' })).toEqual([expect.stringContaining('value of the choroid is missing')]);
});

test('a graph file may start with a byte order mark, and a syntax error names its line', async () => {
  expect(await readGraphFile(writeTestFile(resolvePath('bom.json'), '\ufeff{\r\n"format": 1}'))).toEqual({ format: 1 });
  await expect(readGraphFile(writeTestFile(resolvePath('comma.json'), '{\n"format": 1,\n}'))).rejects.toThrow(
    /comma\.json[^]*> 3 \|/,
  );
  await expect(readGraphFile('trian.graph.json')).rejects.toThrow('Did you mean "train.graph.json"?');
});
