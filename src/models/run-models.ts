const MODEL_ID_LENGTH = 12;

/** The name of a model in the `model` column of the tables. */
export const formatModelName = ({ network, identity }: { network: { name: string }; identity: string }): string =>
  `${network.name} ${identity.slice(0, MODEL_ID_LENGTH)}`;

/** Shared state of a run: the models that its stages have registered. It is complete once all of them are prepared. */
export class RunModels {
  /** As `formatModelName` returns them. */
  readonly names: string[] = [];
}
