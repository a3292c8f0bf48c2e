/**
 * A column's distribution is one byte for each row: `-log(probability) * COST_PER_NAT`, at most 255. Row `r` has the
 * probability that the boundary lies at the upper edge of that row.
 */
export const COST_PER_NAT = 12;
/** Neighbouring columns share most of the network's receptive field, so each is a fraction of an observation. */
const EVIDENCE_WEIGHT = 0.1;
/** The decay for each row of the two exponential filters that make up a step. They give it an SD of 2.5 rows. */
const STEP_DECAY = Math.exp(-1 / 1.25);

const createProbabilityTable = (exponent: number) =>
  Float64Array.from({ length: 256 }, (_, cost) => Math.exp((-exponent * cost) / COST_PER_NAT));
export const PROBABILITY_BY_COST = createProbabilityTable(1).fill(0, 255);
const LIKELIHOOD_BY_COST = createProbabilityTable(EVIDENCE_WEIGHT);

/** Convolves `message` in place with the distribution of a step between columns, and scales its sum to 1. */
function propagateMessage(message: Float64Array): void {
  const { length } = message;
  let total = 0;
  for (let pass = 0; pass < 2; pass++) {
    for (let row = 1; row < length; row++) message[row]! += STEP_DECAY * message[row - 1]!;
    total = message[length - 1]!;
    for (let row = length - 2; row >= 0; row--) total += message[row]! += STEP_DECAY * message[row + 1]!;
  }
  for (let row = 0; row < length; row++) message[row]! /= total;
}

/** The posterior mean and variance of the row in each of a run of neighbouring `columns`, under a Markov chain along the line (forward-backward). */
export function computePosterior(columns: Uint8Array[]): { means: Float64Array; variances: Float64Array } {
  const height = columns[0]!.length;
  const forward = new Float64Array(columns.length * height);
  const message = new Float64Array(height).fill(1);
  for (const [x, costs] of columns.entries()) {
    for (let row = 0; row < height; row++) message[row]! *= LIKELIHOOD_BY_COST[costs[row]!]!;
    forward.set(message, x * height);
    propagateMessage(message);
  }
  const [means, variances] = [new Float64Array(columns.length), new Float64Array(columns.length)];
  message.fill(1);
  for (let x = columns.length - 1; x >= 0; x--) {
    const costs = columns[x]!;
    let total = 0;
    let moment = 0;
    let secondMoment = 0;
    for (let row = 0; row < height; row++) {
      const marginal = forward[x * height + row]! * message[row]!;
      total += marginal;
      moment += marginal * row;
      secondMoment += marginal * row * row;
      message[row]! *= LIKELIHOOD_BY_COST[costs[row]!]!;
    }
    means[x] = moment / total;
    variances[x] = secondMoment / total - (moment / total) ** 2;
    propagateMessage(message);
  }
  return { means, variances };
}
