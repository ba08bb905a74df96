import { z } from 'zod';
import { ERROR_STATUS } from '../domain/errors.ts';
import { listRoutes, type NamedRoute } from '../domain/routes.ts';
import { VERSION } from '../domain/version.ts';
import { rolesOpening } from '../service/caller.ts';

const KEY_OR_COOKIE =
  'An API key. A signed-in browser sends its cookie instead, and with a POST the header x-csrf-token.';

const Problem = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.enum(Object.keys(ERROR_STATUS)),
  detail: z.string(),
});

function schemaOf(schema: z.ZodType): z.core.JSONSchema.BaseSchema {
  // As input, an answer's objects stay open to the fields that a later release adds.
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return rest;
}

function operationOf(route: NamedRoute): object {
  const request = schemaOf(route.request);
  const isGet = route.method === 'GET';
  const query = Object.entries(isGet ? (request.properties ?? {}) : {}).map(([name, schema]) => ({
    name,
    in: 'query',
    schema,
  }));
  const path = route.takesId ? [{ name: 'id', in: 'path', required: true, schema: { type: 'string' } }] : [];
  const content = { 'application/json': { schema: schemaOf(route.answer) } };
  const stream = route.verb === 'events' && { 'text/event-stream': { schema: { type: 'string' } } };
  return {
    operationId: `${route.noun}.${route.verb}`,
    tags: [route.noun],
    summary: route.summary,
    security: rolesOpening(route).map((role) => ({ apiKey: [role] })),
    parameters: [...path, ...query],
    requestBody: isGet
      ? undefined
      : { required: 'required' in request, content: { 'application/json': { schema: request } } },
    responses: {
      [route.status]: { description: 'Done.', content: { ...content, ...stream } },
      default: {
        description: 'An RFC 9457 problem.',
        content: { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } },
      },
    },
  };
}

export function openApiDocument(): object {
  const paths: Record<string, object> = {};
  for (const route of listRoutes())
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operationOf(route) };
  return {
    openapi: '3.1.0',
    info: { title: 'Palier', version: VERSION, license: { name: 'MIT', identifier: 'MIT' } },
    paths,
    components: {
      schemas: { Problem: schemaOf(Problem) },
      securitySchemes: { apiKey: { type: 'http', scheme: 'bearer', description: KEY_OR_COOKIE } },
    },
  };
}
