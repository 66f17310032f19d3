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

const errorTypeOf = (status: number) => ERROR_TYPES[status] ?? 'api_error';

/** OpenAI's shape, which the token-in routes use too. */
export const openAiError = (status: number, message: string) => ({
  error: { message, type: errorTypeOf(status), param: null, code: status },
});

export const anthropicError = (status: number, message: string) => ({
  type: 'error',
  error: { type: errorTypeOf(status), message },
});
