import type { Reporter, TestModule } from 'vitest/node';

/** Marks a test that needs the real scans in ../shared/data, which are not distributed with the source. */
export const REAL_SCANS_TAG = 'real-scans';

/** Prints how many real-scan tests were skipped, so that a passing run does not imply that they ran. */
export class RealScanReporter implements Reporter {
  onTestRunEnd(testModules: readonly TestModule[]): void {
    const tests = testModules
      .flatMap(({ children }) => [...children.allTests()])
      .filter(({ tags }) => tags.includes(REAL_SCANS_TAG));
    if (tests.length === 0) return;
    const skippedTests = tests.filter((test) => test.result().state === 'skipped');
    console.log(`Real-scan tests: ${skippedTests.length} of ${tests.length} skipped. They need ../shared/data.`);
    for (const { module, fullName } of skippedTests) console.log(`  skipped: ${module.relativeModuleId} > ${fullName}`);
  }
}
