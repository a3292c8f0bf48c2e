import { Command, InvalidArgumentError, Option } from 'commander';
import { redactCredentials } from '../util/errors.ts';
import { BUNDLED_MODEL, getInstalledPath, version } from '../util/installation.ts';
import { ENGINE_NAMES } from '../tensor/engine.ts';

const createIntegerParser = (min: number, max: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new InvalidArgumentError(`Expected an integer from ${min} to ${max}.`);
};

function collectSetting(text: string, settings: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Expected name=value.');
  return { ...settings, [name]: value! };
}

const collectPath = (path: string, paths: string[] = []) => [...paths, path];

const addInputOptions = (command: Command) =>
  command
    .argument('<graph>', 'a graph or experiment file, or the name of a shipped one such as train.graph.json')
    .option('--input <path>', 'a file or directory; may be repeated', collectPath)
    .option('--test <path>', 'for an experiment: a labelled set to score on; may be repeated', collectPath);

const addPluginOption = (command: Command) =>
  command.option('--plugin <module>', 'a file or package of stages, networks and losses; may be repeated', collectPath);

const addParameterOptions = (command: Command) =>
  addPluginOption(command)
    .option('--model <dir>', "a trained model's directory, `bundled` or `bundled-0.1`")
    .option('--set <name=value>', 'a parameter that the graph declares; may be repeated', collectSetting);

const addMachineOptions = (command: Command) =>
  command
    .addOption(
      new Option('--engine <name>', 'the engine that runs the network')
        .choices(['auto', ...ENGINE_NAMES])
        .default('auto'),
    )
    .option(
      '--workers <n>',
      'threads that read and prepare scans (default: depends on the number of cores)',
      createIntegerParser(1, 256),
    )
    .option('--json', 'print each event as a line of JSON');

const addRunOptions = (command: Command) =>
  addMachineOptions(
    addParameterOptions(command).option('--overwrite', "replace another run's files in the output directory"),
  )
    .option('--seed <n>', 'the seed of all random numbers', createIntegerParser(0, Number.MAX_SAFE_INTEGER), 0)
    .option('--profile', "show each stage's working and waiting times, and the bottleneck")
    .option('--queue <url>', 'distribute the work to the workers of this Valkey or Redis server');

const addResultOptions = (command: Command) =>
  command
    .requiredOption('--output <dir>', 'the output directory')
    .option('--scale <x,y>', 'micrometres per pixel, lateral then axial, for files that store no scale');

const runShippedGraph = async (name: string, input: string[], flags: object) =>
  (await import('./run.ts')).runGraphCommand(getInstalledPath('pipelines', `${name}.graph.json`), { ...flags, input });

/** Each command imports its module lazily, so that `--help` starts quickly. */
export function createProgram(): Command {
  const program = new Command('pipeline')
    .description('Segments the choroid in retinal OCT scans, and trains networks to do it.')
    .version(version)
    .configureOutput({ outputError: (text, write) => write(redactCredentials(text)) })
    .exitOverride();

  addRunOptions(
    addInputOptions(program.command('run').description('run a graph, or an experiment'))
      .option('--output <dir>', 'the output directory')
      .option('--resume', 'resume from the checkpoint in the output directory')
      .option('--preview <id>', 'write an image of the first items of that stage instead of running the graph'),
  ).action(async (graph, flags) => (await import('./run.ts')).runGraphCommand(graph, flags));

  addRunOptions(
    addResultOptions(
      program
        .command('segment')
        .description('find the boundaries in scans; a repeated run processes only new or changed files'),
    )
      .argument('<path...>', 'files and directories of scans')
      .option('--manifest <file>', "a CSV file of each scan's subject, eye, scale and fovea"),
  ).action((input, flags) => runShippedGraph('segment', input, flags));

  addRunOptions(
    addResultOptions(
      program.command('watch').description('segment the scans in a directory, and each one that is added later'),
    ).argument('<directory>', 'the directory that a device exports to'),
  ).action((directory, flags) => runShippedGraph('watch', [directory], flags));

  program
    .command('review')
    .description('view results in a browser, and correct them')
    .argument('<results>', 'the output directory of segment or watch')
    .option('--port <n>', 'the port on this computer (default: any free one)', createIntegerParser(1, 65_535))
    .action(async (results, flags) => (await import('./review.ts')).runReviewCommand(results, flags));

  addMachineOptions(
    program
      .command('worker')
      .description('process the jobs of runs that were given --queue')
      .requiredOption('--queue <url>', 'the Valkey or Redis server, as redis://host:port')
      .requiredOption('--output <dir>', 'the directory below which jobs may write')
      .option(
        '--graphs <dir>',
        'a directory of graphs and plugins that jobs may run, besides the shipped ones; may be repeated',
        collectPath,
      ),
  ).action(async (flags) => (await import('./worker.ts')).runWorkerCommand(flags));

  addParameterOptions(
    addInputOptions(program.command('check').description('list the problems of a graph, or else its parameters')),
  )
    .option('--json', 'print JSON')
    .option('--diagram [file]', 'draw the graph, as SVG')
    .action(async (graph, flags) => (await import('./check.ts')).runCheckCommand(graph, flags));

  const addListingCommand = (name: string, description: string) =>
    program.command(name).description(description).option('--json', 'print JSON');
  program
    .command('init')
    .description('copy a shipped graph, to edit it')
    .argument('<graph>', 'its name, such as train.graph.json')
    .argument('[file]', 'the file to write (default: the same name, in the working directory)')
    .action(async (graph, file) => (await import('./init.ts')).runInitCommand(graph, file));

  addPluginOption(program.command('export').description('write a model as ONNX'))
    .option('--model <dir>', "a trained model's directory", BUNDLED_MODEL)
    .requiredOption('--output <file>', 'the file to write')
    .option('--size <width,height>', 'for a network that needs a fixed size')
    .option('--overwrite', 'replace the file')
    .action(async (flags) => (await import('./export.ts')).runExportCommand(flags));

  addPluginOption(addListingCommand('stages', 'list the stages that graphs are made of, or describe one'))
    .argument('[name]', 'a stage')
    .action(async (name, flags) => (await import('./stages.ts')).runStagesCommand(name, flags));
  addPluginOption(addListingCommand('networks', 'list the networks that can be trained')).action(async (flags) =>
    (await import('./networks.ts')).runNetworksCommand(flags),
  );
  addListingCommand('doctor', 'show the hardware and engines found, and what to install').action(async (flags) =>
    (await import('./doctor.ts')).runDoctorCommand(flags),
  );
  return program;
}
