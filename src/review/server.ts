import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { serve, type HttpBindings } from '@hono/node-server';
import { Hono, type Context } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { secureHeaders } from 'hono/secure-headers';
import { timingSafeEqual } from 'hono/utils/buffer';
import { z } from 'zod';
import { computeDigest } from '../util/digest.ts';
import { isExpectedError } from '../util/errors.ts';
import { renderPage, readBuiltPage } from '../report/html.ts';
import { correctionSchema } from '../results/corrections/correction-files.ts';
import type { ReviewService } from './review-service.ts';
import type { TableUpdateScheduler } from './table-update-scheduler.ts';

const LOOPBACK = '127.0.0.1';
const MAX_BODY_BYTES = 32 * 2 ** 20;

const frameQuerySchema = z.object({ source: z.string(), frame: z.coerce.number().int().min(0) });
const saveRequestSchema = z.object({ revision: z.int(), correction: correctionSchema.optional() });

/** No route takes a file path. A scan is identified by its `source` in the ledger. */
async function createRoutes(service: ReviewService, tableUpdates: TableUpdateScheduler, token: string) {
  const scriptHash = Buffer.from(computeDigest(await readBuiltPage('review.js')), 'hex').toString('base64');
  const parseFrameQuery = ({ req }: Context) => frameQuerySchema.parse(req.query());
  return new Hono<{ Bindings: HttpBindings }>()
    .use(
      secureHeaders({
        contentSecurityPolicy: {
          defaultSrc: ["'none'"],
          scriptSrc: [`'sha256-${scriptHash}'`],
          styleSrc: ["'unsafe-inline'"],
          imgSrc: ['data:', 'blob:'],
          connectSrc: ["'self'"],
        },
        referrerPolicy: 'same-origin',
        strictTransportSecurity: false,
      }),
      async (context, next) => {
        const { host = '', origin = `http://${host}` } = context.env.incoming.headers;
        // Any port is accepted, since a tunnel may forward the page to a different one.
        if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) || origin !== `http://${host}`)
          return context.text('This page answers only to its own address.', 403);
        if (!(await timingSafeEqual(context.req.query('token') ?? '', token)))
          return context.text('Open the whole address that `pipeline review` printed, with its token.', 401);
        context.header('Cache-Control', 'no-store');
        return next();
      },
      bodyLimit({ maxSize: MAX_BODY_BYTES, onError: (context) => context.text('The correction is too large.', 413) }),
    )
    .get('/', async (context) => context.html(await renderPage('review', await service.listFrames())))
    .get('/scan', async (context) => {
      const { source, frame } = parseFrameQuery(context);
      return context.json({ ...(await service.openFrame(source, frame)), warning: tableUpdates.lastError });
    })
    .get('/picture', async (context) => {
      const { source, frame } = parseFrameQuery(context);
      return context.body(new Uint8Array(await service.renderFrame(source, frame)), 200, {
        'Content-Type': 'image/png',
      });
    })
    .put('/scan', async (context) => {
      const { source, frame } = parseFrameQuery(context);
      const request = saveRequestSchema.parse(await context.req.json().catch(() => undefined));
      const saved = await service.saveCorrection(source, frame, request, () => tableUpdates.requestUpdate());
      return context.json({ ...saved, warning: tableUpdates.lastError });
    })
    .onError((error, context) => {
      if (error instanceof z.ZodError) return context.text(z.prettifyError(error), 400);
      if (isExpectedError(error)) return context.text(error.message, 409);
      console.error(error);
      return context.text('Internal server error. The terminal that runs `pipeline review` shows the cause.', 500);
    });
}

export async function serveReview(
  service: ReviewService,
  tableUpdates: TableUpdateScheduler,
  port = 0,
): Promise<{ url: string; server: Server }> {
  const token = randomBytes(24).toString('base64url');
  const { fetch } = await createRoutes(service, tableUpdates, token);
  const server = serve({ fetch, port, hostname: LOOPBACK }) as Server;
  await once(server, 'listening');
  return { url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/?token=${token}`, server };
}
