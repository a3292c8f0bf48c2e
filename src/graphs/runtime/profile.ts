/** Times are in seconds. Fused stages have the same waiting times. */
export interface StageProfile {
  id: string;
  thread: 'pool' | 'main';
  items: number;
  /** For a pool stage, the sum over all threads. */
  working: number;
  waitingForInput: number;
  /** Time blocked by backpressure from downstream. */
  waitingForRoom: number;
  /** `working` divided by the wall time and the thread count. */
  load: number;
}

export interface Profile {
  seconds: number;
  workers: number;
  stages: StageProfile[];
  bottleneck: string;
}
