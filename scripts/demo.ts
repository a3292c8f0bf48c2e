// Simulates scans, segments and scores them with the bundled model, and fine-tunes it. Writes to demo/.
import { spawnSync } from 'node:child_process';

const masks = '--set retina=1 --set choroid=2 --set vessel=3 --set sclera=4';
const commands = [
  'run simulate.graph.json --output demo/scans --set count=12 --set width=768 --seed 1',
  'segment demo/scans/images --output demo/results --scale 11.46,3.87',
  `run evaluate.graph.json --input demo/scans --output demo/scores ${masks}`,
  `run train.graph.json --input demo/scans --output demo/model ${masks} --set steps=40 --set learningRate=0.0001`,
];

for (const command of commands) {
  console.log(`\n$ pipeline ${command} --overwrite`);
  const { status } = spawnSync(process.execPath, ['dist/cli.js', ...command.split(' '), '--overwrite'], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exit(status ?? 1);
}
console.log('\nOpen demo/results/report.html to see the results.');
