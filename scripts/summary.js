// Usage: summary.js JEST_REPORT [FAILED_STEP...]. Prints the last line of a CI run, and fails if anything did.
import { readFileSync } from 'node:fs';

const [reportFile, ...failedSteps] = process.argv.slice(2);

function readReport() {
  try {
    return JSON.parse(readFileSync(reportFile, 'utf8'));
  } catch {
    return undefined;
  }
}

/** A suite can fail with no failed test: it does not load, or a hook throws. */
function failuresIn(suite) {
  const failedTests = suite.assertionResults.filter((test) => test.status === 'failed').length;
  return Math.max(failedTests, suite.status === 'failed' ? 1 : 0);
}

const report = readReport();
const passed = report?.numPassedTests ?? 0;
const skipped = report ? report.numPendingTests + report.numTodoTests : 0;
const inSuites = (report?.testResults ?? []).reduce((sum, suite) => sum + failuresIn(suite), 0);
// A test run that went wrong in a way that no suite shows counts once.
const runFailed = !report?.success || failedSteps.includes('tests');
const failed = Math.max(inSuites, runFailed ? 1 : 0) + failedSteps.filter((step) => step !== 'tests').length;

if (failedSteps.length > 0) console.log(`Failed steps: ${failedSteps.join(', ')}`);
if (skipped > 0) console.log(`Skipped tests: ${skipped}`);
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
