import { QueryClient, queryOptions } from '@tanstack/react-query';
import { api, json } from './api';
import { hasServer } from './environment';

export const queryClient = new QueryClient({
  defaultOptions: {
    // The server is usually this machine, so being offline is no reason to wait.
    queries: { staleTime: Infinity, retry: false, networkMode: 'always', refetchOnWindowFocus: false },
    mutations: { networkMode: 'always' },
  },
});

export const serverQuery = queryOptions({
  queryKey: ['server'],
  queryFn: () => (hasServer ? json(api.health.$get()) : null),
});
