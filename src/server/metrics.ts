import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { ProtocolId } from '../core/trace/exchange';
import type { Usage } from '../core/trace/trace';

export interface RequestResult {
  outcome: 'ok' | 'error' | 'cancelled';
  usage?: Usage;
  firstTokenSeconds?: number;
  retries: number;
}

const SECONDS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900];

/** Counts what clients asked for, once each, however many attempts or translations it took. */
export class Metrics {
  readonly registry = new Registry();
  private readonly shared = { labelNames: ['upstream', 'dialect'], registers: [this.registry] };
  private readonly requests = new Counter({
    ...this.shared,
    labelNames: ['upstream', 'dialect', 'outcome'],
    name: 'tokenloupe_requests_total',
    help: 'Finished model requests.',
  });
  private readonly inFlight = new Gauge({
    ...this.shared,
    name: 'tokenloupe_requests_in_flight',
    help: 'Model requests in progress.',
  });
  private readonly retries = new Counter({
    ...this.shared,
    name: 'tokenloupe_retries_total',
    help: 'Attempts after the first.',
  });
  private readonly prompt = new Counter({
    ...this.shared,
    name: 'tokenloupe_prompt_tokens_total',
    help: 'Prompt tokens by usage, cached ones included.',
  });
  private readonly completion = new Counter({
    ...this.shared,
    name: 'tokenloupe_completion_tokens_total',
    help: 'Completion tokens by usage.',
  });
  private readonly duration = new Histogram({
    ...this.shared,
    buckets: SECONDS,
    name: 'tokenloupe_request_duration_seconds',
    help: 'From a request to its end.',
  });
  private readonly firstToken = new Histogram({
    ...this.shared,
    buckets: SECONDS,
    name: 'tokenloupe_first_token_seconds',
    help: "To an upstream stream's first output.",
  });
  readonly unrecorded = new Counter({
    registers: [this.registry],
    name: 'tokenloupe_recording_failures_total',
    help: 'Exchanges that could not be written.',
  });

  /** Call the result once, when the request has ended. */
  begin(upstream: string, protocol: ProtocolId): (result: RequestResult) => void {
    // Users' dashboards know the label by this name.
    const labels = { upstream, dialect: protocol };
    const stopClock = this.duration.startTimer(labels);
    this.inFlight.inc(labels);
    return ({ outcome, usage, firstTokenSeconds, retries }) => {
      stopClock();
      this.inFlight.dec(labels);
      this.requests.inc({ ...labels, outcome });
      this.retries.inc(labels, retries);
      this.prompt.inc(labels, Math.max(0, usage?.promptTokens ?? 0));
      this.completion.inc(labels, Math.max(0, usage?.completionTokens ?? 0));
      if (firstTokenSeconds !== undefined) this.firstToken.observe(labels, firstTokenSeconds);
    };
  }
}
