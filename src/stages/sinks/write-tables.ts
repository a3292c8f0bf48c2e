import { z } from 'zod';
import { defineSink } from '../../graphs/stage.ts';
import { RunModels } from '../../models/run-models.ts';
import { renderScanReport } from '../../report/scan-report.ts';
import { prepareModelUpgrade } from '../../results/ledger/model-upgrade.ts';
import { INPUT_DIRECTORY, RESULTS_WRITER } from '../../results/resources.ts';
import { ResultsWriter } from '../../results/results-writer.ts';
import { tableRows } from '../ports.ts';

export default defineSink({
  summary:
    'Records each file in the ledger, and keeps measurements.csv, acquisitions.csv, estimates.csv, skipped.csv and report.html consistent with it and with the corrections.',
  options: z.strictObject({}),
  inputs: { input: tableRows },
  writes: ResultsWriter.FILES,
  upgradeOutput: prepareModelUpgrade,

  prepare(_, { provide, shared }) {
    const { names: models } = shared(RunModels);
    provide(RESULTS_WRITER, async ({ claimOutput, inject, identity, report }) => {
      const input = await inject(INPUT_DIRECTORY);
      return ResultsWriter.open(await claimOutput(), {
        input,
        identity,
        models,
        report,
        renderReport: renderScanReport,
      });
    });
  },

  async run({ input }, _, { inject, setFailures, report }) {
    const writer = (await inject(RESULTS_WRITER))!;
    await writer.writeResults(input);
    setFailures(writer.countFailedInputs());
    const { done, failed, skipped } = writer.counts;
    report({ kind: 'message', text: `${done} done, ${failed} failed, ${skipped} skipped.` });
  },
});
