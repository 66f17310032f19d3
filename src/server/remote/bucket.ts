import { Readable } from 'node:stream';
import {
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  type ListObjectsV2CommandInput,
  S3Client,
  type S3ClientConfig,
} from '@aws-sdk/client-s3';
import { isSearched } from '../../core/runs/open-run';
import { dig } from '../../core/support/json';
import {
  createAgent,
  createRetrier,
  networkError,
  PassingError,
  parseContentRange,
  rangeHeader,
  readBody,
  statusError,
} from './http';
import type { StoreAddress, StoredObject } from './store';

interface SdkRequest {
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  method: string;
  query?: Record<string, string | string[] | null>;
  headers: Record<string, string>;
  body?: string;
}

/** As the signature was made: `encodeURIComponent` leaves these five. */
const encode = (text: string) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** Sends the SDK's requests as all others are sent. Its own handler knows no proxy, and waits for ever on a stalled body. */
function createHandler(): S3ClientConfig['requestHandler'] {
  const agent = createAgent();
  return {
    async handle({ protocol, hostname, port, path, method, query = {}, headers, body }: SdkRequest) {
      const search = Object.entries(query).map(([name, value]) => `${encode(name)}=${encode(String(value ?? ''))}`);
      const origin = `${protocol}//${hostname}${port ? `:${port}` : ''}`;
      const target = search.length ? `${path}?${search.join('&')}` : path;
      return { response: await agent.request({ origin, path: target, method, headers, body }) };
    },
  };
}

/** The SDK's own settings, with the AWS command's habits where the two differ. */
async function connect(): Promise<{ client: S3Client; isSigned: boolean }> {
  // Its advice to upgrade is for us, who pin it, and not for the user.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const requestHandler = createHandler();
  const { AWS_REGION, AWS_DEFAULT_REGION, AWS_PROFILE } = process.env;
  const found = new S3Client({ requestHandler, region: AWS_REGION || AWS_DEFAULT_REGION || undefined }).config;
  const [region, endpoint, isSigned] = await Promise.all([
    found.region().catch(() => 'us-east-1'),
    found.serviceConfiguredEndpoint?.(),
    found.credentials().then(Boolean, () => false),
  ]);
  if (!isSigned && AWS_PROFILE)
    throw new Error(`the AWS profile "${AWS_PROFILE}" gives no credentials; it may be unknown, or need a new login`);
  const anonymous: S3ClientConfig = {
    credentials: { accessKeyId: '', secretAccessKey: '' },
    signer: { sign: async (request) => request },
  };
  const client = new S3Client({
    ...(isSigned ? { credentials: found.credentials } : anonymous),
    requestHandler,
    region,
    // Other stores seldom have a host name for each bucket.
    forcePathStyle: Boolean(endpoint),
    followRegionRedirects: true,
    responseChecksumValidation: 'WHEN_REQUIRED',
    // Its retries end when the headers come, so ours go around the body too.
    maxAttempts: 1,
  });
  return { client, isSigned };
}

const statusOf = (error: unknown) => Number(dig(error, '$metadata', 'httpStatusCode') ?? 0);

function explain(error: unknown, isSigned: boolean): Error {
  const status = statusOf(error);
  const name = error instanceof Error ? error.name : '';
  if (name === 'NoSuchBucket') return new Error('there is no such bucket');
  if (name === 'CredentialsProviderError') return new Error('the AWS credentials could not be renewed');
  if (status < 300) return networkError(error);
  const detail = /^(Unknown.*|Error|SyntaxError|\d+)$/.test(name) ? '' : name;
  const refusal = statusError(status, { detail, advice: isSigned ? '' : 'no AWS credentials were found' });
  // The SDK has set its clock by this answer.
  return dig(error, '$metadata', 'clockSkewCorrected') ? new PassingError(refusal.message) : refusal;
}

/** Sorts after any key that a folder is likely to hold. */
const LAST_CHARACTER = '\u{10ffff}';

/** The outermost folder of a key, below `prefix`, that holds no rollouts. */
function passedOverFolder(prefix: string, key: string): string | undefined {
  const folders = key.slice(prefix.length).split('/').slice(0, -1);
  const depth = folders.findIndex((name) => !isSearched(name));
  return depth < 0 ? undefined : `${prefix}${folders.slice(0, depth + 1).join('/')}/`;
}

export async function openBucket(address: string): Promise<StoreAddress> {
  const [, Bucket, key = ''] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/is.exec(address) ?? [];
  if (!Bucket) throw new Error('write it as s3://BUCKET/PREFIX, with any credentials in the AWS_* variables');
  const { client, isSigned } = await connect();
  const retry = createRetrier();
  const send = <T>(attempt: () => Promise<T>) =>
    retry(() => attempt().catch((error: unknown) => Promise.reject(explain(error, isSigned))));

  async function listPage(input: Omit<ListObjectsV2CommandInput, 'Bucket'>) {
    const page = await send(() => client.send(new ListObjectsV2Command({ Bucket, ...input })));
    const objects = (page.Contents ?? []).map(({ Key = '', Size = 0, LastModified, ETag }) => ({
      key: Key,
      size: Size,
      modified: LastModified?.getTime(),
      version: ETag,
    }));
    return { objects, token: page.IsTruncated ? page.NextContinuationToken : undefined };
  }

  return {
    key,
    nameOf: (file) => `s3://${Bucket}/${file}`,
    store: {
      async list(Prefix) {
        const all: StoredObject[] = [];
        const leapt = new Set<string>();
        for (let from = {}; ; ) {
          const { objects, token } = await listPage({ Prefix, ...from });
          all.push(...objects);
          if (!token) return all;
          // A folder of checkpoints can fill a great many pages.
          const folder = passedOverFolder(Prefix, objects.at(-1)?.key ?? '');
          from = folder && !leapt.has(folder) ? { StartAfter: folder + LAST_CHARACTER } : { ContinuationToken: token };
          if (folder) leapt.add(folder);
        }
      },
      listAfter: async (Prefix, StartAfter, MaxKeys) => (await listPage({ Prefix, StartAfter, MaxKeys })).objects,
      stat: (Key) =>
        send(() =>
          client.send(new HeadObjectCommand({ Bucket, Key })).then(
            ({ ContentLength = 0, LastModified, ETag }) => ({
              key: Key,
              size: ContentLength,
              modified: LastModified?.getTime(),
              version: ETag,
            }),
            (error: unknown) => (statusOf(error) === 404 ? undefined : Promise.reject(error)),
          ),
        ),
      async read({ key: Key }, start, end) {
        const { bytes, ContentRange, ETag } = await send(async () => {
          const answer = await client.send(new GetObjectCommand({ Bucket, Key, Range: rangeHeader(start, end) }));
          return { ...answer, bytes: answer.Body instanceof Readable && (await readBody(answer.Body, end - start)) };
        });
        const range = parseContentRange(ContentRange) ?? { start: 0, size: bytes ? bytes.length : 0 };
        if (!bytes || range.start !== start) throw new Error('the store did not send the part that was asked for');
        return { bytes, now: { size: range.size, version: ETag } };
      },
    },
  };
}
