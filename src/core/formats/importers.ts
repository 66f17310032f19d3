import type { Importer } from './importer';
import { verifiersEpisode, verifiersTrace } from './verifiers/episode';

/** Tried in order on the content of each record; file names prove nothing. */
export const IMPORTERS: Importer[] = [verifiersEpisode, verifiersTrace];
