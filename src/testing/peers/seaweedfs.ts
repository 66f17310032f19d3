import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateBucketCommand, DeleteObjectCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { freePort } from '../fake-upstream';
import { tempFolder } from '../processes';
import { awsEnv } from '../remote';
import { installPeer, peerEnv } from './install';

const identity = (name, ...actions) => ({
  name,
  actions,
  credentials: [{ accessKey: `${name}-key-id`, secretKey: `${name}/secret-key` }],
});
const IDENTITIES = [
  identity('admin', 'Admin', 'Read', 'List', 'Write'),
  identity('viewer', 'Read', 'List'),
  identity('getter', 'Read'),
  identity('stranger', 'Read:elsewhere'),
  { name: 'anonymous', actions: ['Read:open', 'List:open'] },
];

export const keysOf = (name) => ({ AWS_ACCESS_KEY_ID: `${name}-key-id`, AWS_SECRET_ACCESS_KEY: `${name}/secret-key` });

/** A real S3 server on loopback, with the buckets `runs` and `open`. Anyone may read the second. */
export async function launchSeaweed() {
  const weed = join(dirname(await installPeer('seaweedfs')), 'weed');
  const folder = tempFolder({ 's3.json': JSON.stringify({ identities: IDENTITIES }) });
  const flags = { dir: folder, ip: '127.0.0.1', 'ip.bind': '127.0.0.1', 's3.ip.bind': '127.0.0.1' };
  for (const part of ['master', 'volume', 'filer', 's3'])
    Object.assign(flags, { [`${part}.port`]: await freePort(), [`${part}.port.grpc`]: await freePort() });
  Object.assign(flags, {
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 2000,
    'volume.max': 100,
    'volume.minFreeSpace': 0,
    'filer.localSocket': `${folder}/filer.sock`,
    s3: true,
    's3.config': `${folder}/s3.json`,
    's3.localSocket': `${folder}/s3.sock`,
    's3.port.iceberg': 0,
  });
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  const child = spawn(weed, ['server', ...args], { cwd: folder, env: peerEnv(), stdio: 'ignore' });
  const exited = once(child, 'exit');
  const stop = () => {
    child.kill('SIGKILL');
    return exited;
  };

  const port = flags['s3.port'];
  const endpoint = `http://127.0.0.1:${port}`;
  Object.assign(process.env, awsEnv(endpoint), { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' });
  const client = new S3Client({
    endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    requestChecksumCalculation: 'WHEN_REQUIRED',
    credentials: { accessKeyId: 'admin-key-id', secretAccessKey: 'admin/secret-key' },
  });
  const put = (Key, Body, Bucket = 'runs') => client.send(new PutObjectCommand({ Bucket, Key, Body }));
  const remove = (Key) => client.send(new DeleteObjectCommand({ Bucket: 'runs', Key }));
  const create = (Bucket) => client.send(new CreateBucketCommand({ Bucket }));
  for (let attempt = 0; attempt < 300 && child.exitCode === null; attempt++) {
    if (await create('runs').catch(() => sleep(400))) return create('open').then(() => ({ port, put, remove, stop }));
  }
  await stop();
  throw new Error('SeaweedFS did not start.');
}
