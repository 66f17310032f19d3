import { create } from 'zustand';
import type { Dialect } from '../../core/protocols/dialect';
import type { JsonObject } from '../../core/support/json';

/** A request that another place has sent to the playground, until the playground takes it. */
export const useHandedRequest = create<{
  handed?: { dialect: Dialect; body: JsonObject; upstream?: string; from: string };
}>(() => ({}));
