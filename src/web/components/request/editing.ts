import { createContext } from 'react';
import type { JsonPath } from '../../../core/support/json';

/** Changes one place in the request being edited. Undefined removes it. */
export type SetField = (path: JsonPath, value: unknown) => void;

export const SetFieldContext = createContext<SetField>(() => undefined);
