export type Dialect = 'chat' | 'messages';

export const DIALECT_PATHS: Record<Dialect, string> = { chat: '/v1/chat/completions', messages: '/v1/messages' };

export const dialectOfPath = (path: string): Dialect =>
  /\/messages(\/count_tokens)?$/.test(path) ? 'messages' : 'chat';

const ERROR_TYPES: Record<number, string> = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  422: 'invalid_request_error',
  429: 'rate_limit_error',
  503: 'overloaded_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};

/** An error body that the official client of `dialect` understands. */
export function errorBody(dialect: Dialect, status: number, message: string) {
  const type = ERROR_TYPES[status] ?? 'api_error';
  if (dialect === 'messages') return { type: 'error', error: { type, message } };
  return { error: { message, type, param: null, code: status } };
}
