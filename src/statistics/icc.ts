import { mean, sumOfSquares } from './descriptive.ts';

/** ICC(2,1): two-way random effects, absolute agreement, single measures. A row for each case, a column for each rater. */
export function computeIntraclassCorrelation(ratings: number[][]): number {
  const [caseCount, raterCount] = [ratings.length, ratings[0]?.length ?? 0];
  const grandMean = mean(ratings.flat());
  const sumSquaredDeviations = (values: number[]) => sumOfSquares(values.map((value) => value - grandMean));
  const betweenCases = raterCount * sumSquaredDeviations(ratings.map(mean));
  const betweenRaters =
    caseCount *
    sumSquaredDeviations(Array.from({ length: raterCount }, (_, rater) => mean(ratings.map((row) => row[rater]!))));
  const errorMeanSquare =
    (sumSquaredDeviations(ratings.flat()) - betweenCases - betweenRaters) / ((caseCount - 1) * (raterCount - 1));
  const [caseMeanSquare, raterMeanSquare] = [betweenCases / (caseCount - 1), betweenRaters / (raterCount - 1)];
  return (
    (caseMeanSquare - errorMeanSquare) /
    (caseMeanSquare +
      (raterCount - 1) * errorMeanSquare +
      (raterCount * (raterMeanSquare - errorMeanSquare)) / caseCount)
  );
}
