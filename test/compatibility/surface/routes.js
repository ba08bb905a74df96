// The routes of an OpenAPI document, with the fields of each request and answer.
import { presenceOf } from './lines.js';

function schemaLines(place, schema, flow) {
  if (schema.$ref) throw new Error(`${place} refers to ${schema.$ref}, and references are not followed.`);
  const lines = 'default' in schema ? [`${place}: default ${JSON.stringify(schema.default)}`] : [];
  const alternatives = schema.anyOf ?? schema.oneOf;
  if (alternatives) return [...lines, ...alternatives.flatMap((each) => schemaLines(place, each, flow))];

  const values = schema.enum ?? ('const' in schema ? [schema.const] : undefined);
  const kinds = values?.map((value) => JSON.stringify(value)) ?? [schema.type ?? 'unknown'].flat();
  lines.push(...kinds.map((kind) => `${place}: ${kind}`));
  if (schema.items) lines.push(...schemaLines(`${place}[]`, schema.items, flow));
  if (schema.additionalProperties) lines.push(...schemaLines(`${place}.*`, schema.additionalProperties, flow));
  for (const [name, field] of Object.entries(schema.properties ?? {}))
    lines.push(...schemaLines(`${place}.${name}`, field, flow));
  if (kinds.includes('object')) lines.push(...presenceOf(place, schema.required ?? [], flow));
  return lines;
}

function operationLines(route, { operationId, security, parameters, requestBody, responses }) {
  const query = parameters.filter((parameter) => parameter.in === 'query');
  const request = requestBody?.content['application/json'].schema ?? {
    type: 'object',
    properties: Object.fromEntries(query.map(({ name, schema }) => [name, schema])),
    required: query.filter(({ required }) => required).map(({ name }) => name),
  };
  const successes = Object.entries(responses).filter(([status]) => status.startsWith('2'));
  return [
    `${route}: operation ${operationId}`,
    ...security.flatMap(({ apiKey }) => apiKey ?? []).map((role) => `${route}: role ${role}`),
    ...schemaLines(`${route} request`, request, 'in'),
    ...successes.flatMap(([status, { content }]) => [
      `${route}: status ${status}`,
      ...schemaLines(`${route} answer`, content['application/json'].schema, 'out'),
    ]),
  ];
}

export function routeLines({ paths, components }) {
  return [
    ...Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).flatMap(([method, each]) => operationLines(`${method.toUpperCase()} ${path}`, each)),
    ),
    ...schemaLines('problem', components.schemas.Problem, 'out'),
  ];
}
