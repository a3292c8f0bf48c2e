import sharp from 'sharp';

// The worker pool provides the parallelism, and no file is read twice.
sharp.concurrency(1);
sharp.cache(false);

export { sharp };
