// Prints the commands, arguments and flags of the command line whose main module is given.
// Asking each command for its help would take a process each, so the program is caught as it begins to parse.
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { requires } from './lines.js';

const main = pathToFileURL(process.argv[2]);
const { Command } = createRequire(main)('commander');

function valueLines(place, { argChoices = [], defaultValue, variadic }) {
  return [
    ...argChoices.map((choice) => `${place}: choice ${choice}`),
    ...(defaultValue === undefined ? [] : [`${place}: default ${JSON.stringify(defaultValue)}`]),
    ...(variadic ? [`${place}: repeats`] : []),
  ];
}

function commandLines(place, { registeredArguments, options, commands }) {
  const flags = options.filter(({ hidden }) => !hidden);
  // A route's command checks its required flags itself, since a bare word may stand for one. Its help marks them.
  const required = [
    ...registeredArguments.flatMap((argument, at) => (argument.required ? [`argument ${at}`] : [])),
    ...flags.filter((flag) => flag.mandatory || flag.description.endsWith('(required)')).map(({ long }) => long),
  ];
  return [
    requires(place, required),
    ...registeredArguments.flatMap((argument, at) => [
      `${place} argument ${at}: ${argument.name()}`,
      ...valueLines(`${place} argument ${at}`, argument),
    ]),
    ...flags.flatMap((flag) =>
      [flag.short, flag.long]
        .filter(Boolean)
        .flatMap((name) => [
          `${place} ${name}: ${flag.required || flag.optional ? 'takes a value' : 'switch'}`,
          ...valueLines(`${place} ${name}`, flag),
        ]),
    ),
    ...commands.flatMap((command) =>
      [command.name(), ...command.aliases()].flatMap((name) => commandLines(`${place} ${name}`, command)),
    ),
  ];
}

Command.prototype.parseAsync = function () {
  return new Promise((written) => process.stdout.write(JSON.stringify(commandLines(this.name(), this)), written));
};
await import(main.href);
