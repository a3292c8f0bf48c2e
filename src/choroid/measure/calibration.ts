// Every constant that determines an SD, or whether a value is withheld for it. `npm run bench calibration` prints, for
// each value, the number by which to multiply its entry in `sdFactors`. docs/measurements.md quotes the limits.

export const CALIBRATION = {
  /** A value is withheld if its SD, after `sdFactors`, is greater than this. */
  maxSd: { thicknessUm: 40, index: 0.08 },

  /** Multiplies the model's SD for each kind of value. No factor applies to a boundary that a reviewer drew. */
  sdFactors: {
    /** `csi_sd_px` in profile.csv. This and the next are set by real labels, which vary more by column than simulated ones. */
    columnCsi: 1.6,
    /** `thickness_sd_px` and `thickness_sd_um` in profile.csv. */
    columnThickness: 1.6,
    subfovealThickness: 1,
    /** Also `area_mm2`. */
    meanThickness: 1.05,
    /** Also `scan_area_px`. */
    scanMeanThickness: 1,
    subfovealRetina: 2,
    meanRetina: 1.2,
    /** Thickness and volume. */
    etdrsField: 1,
    peripapillarySector: 1,
    /** Also the index of an ETDRS field. Fit it after `meanThickness`, on which it depends. */
    cvi: 0.9,
    cviNiblack: 1,
    /** These two multiply an SD that is propagated from those of the area and `cvi`, so fit them last. */
    luminalOrStromalArea: 0.9,
    luminalStromalRatio: 0.8,
  },

  /** Added in quadrature to the model's SD of each boundary in each column. */
  boundarySdFloorUm: 2,

  /** The errors of two columns correlate by `sharedFraction + (1 - sharedFraction) * exp(-distance / lengthUm)`. */
  correlation: { sharedFraction: 0.4, lengthUm: 1000 },

  /**
   * The SD of an index is the root sum of squares of `floor`, `perErrorRate` times the mean vessel error rate, and
   * `perRelativeSd` times the thickness's SD over the thickness. Niblack's threshold does not use the model's vessels.
   */
  indexTerms: {
    cvi: { floor: 0.02, perErrorRate: 0.35, perRelativeSd: 0.25 },
    cviNiblack: { floor: 0.01, perErrorRate: 0, perRelativeSd: 0.15 },
  },

  /** In the columns where a reviewer drew a boundary or painted vessels. */
  reviewer: { boundarySdUm: 5, vesselErrorRate: 0.02 },

  /**
   * Without a scale, the lengths above are converted to pixels as if the scan had this width and this median retinal
   * thickness. The thickness limit is then a fraction of the retina's thickness, however the image was resized.
   */
  assumedSizeUm: { scanWidth: 6000, retina: 300 },
} as const;

export type SdKind = keyof typeof CALIBRATION.sdFactors;
