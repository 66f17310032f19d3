import { wrap } from 'comlink';
import { WorkerCalls } from '../../core/support/worker-calls';
import { missingCode } from '../ui/missing-code';

/** The caller makes the `Worker`, since the bundler must see its URL there. If it never loads, its calls reject. */
export function connectWorker<Exposed>(worker: Worker, name: string) {
  const calls = new WorkerCalls();
  worker.addEventListener('error', (event) => {
    // An exception in a running worker is an ErrorEvent; a failed load is a bare Event.
    if (!(event instanceof ErrorEvent)) calls.fail(missingCode(name));
  });
  return { remote: calls.watch(wrap<Exposed>(worker)), calls };
}
