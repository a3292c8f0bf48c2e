/** The measurements that the pages show, keyed by column name: label, unit and number of decimals. */
export const DISPLAYED_MEASUREMENTS = {
  subfoveal_thickness_um: ['Subfoveal thickness', 'µm', 0],
  mean_thickness_um: ['Mean thickness', 'µm', 0],
  area_mm2: ['Choroidal area', 'mm²', 3],
  cvi: ['Vascularity index', '', 3],
  cvi_niblack: ['Niblack index', '', 3],
  subfoveal_retina_um: ['Subfoveal retina', 'µm', 0],
  scan_mean_thickness_um: ['Whole-scan mean', 'µm', 0],
  scan_coverage: ['Coverage', '', 2],
  subfoveal_thickness_px: ['Subfoveal thickness', 'px', 1],
  scan_mean_thickness_px: ['Whole-scan mean', 'px', 1],
} as const;
