import { protocolOf } from '.';
export type Dialect = 'chat' | 'messages';

export const DIALECT_PATHS: Record<Dialect, string> = { chat: '/v1/chat/completions', messages: '/v1/messages' };

export const dialectOfPath = (path: string): Dialect =>
  /\/messages(\/count_tokens)?$/.test(path) ? 'messages' : 'chat';

export const errorBody = (id: string, status: number, message: string) => protocolOf(id).errorBody(status, message);
