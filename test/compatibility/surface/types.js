// The exports of a declaration file, by their structure alone: neither a file nor the name of one of its types shows.
import { API, ElementFlags, ModuleKind, ScriptTarget, SignatureKind, SymbolFlags, TypeFlags } from 'typescript/sync';
import { presenceOf, requires } from './lines.js';

const OPPOSITE = { in: 'out', out: 'in' };
const isOptional = (symbol) => (symbol.flags & SymbolFlags.Optional) !== 0;
const isForeign = ({ declarations }) =>
  declarations.length > 0 && declarations.every(({ path }) => path.includes('/node_modules/'));

/** The name of a class or interface of another package, whose members are not ours to keep. */
function foreignNameOf(type) {
  if (type.isIntersectionType()) return type.getTypes().map(foreignNameOf).find(Boolean);
  const symbol = type.getSymbol();
  const isNamed = symbol && symbol.flags & (SymbolFlags.Class | SymbolFlags.Interface);
  // `ThisType` is a mark for the compiler, and has no members.
  return isNamed && isForeign(symbol) && symbol.name !== 'ThisType' ? symbol.name : undefined;
}

class Flattener {
  lines = [];
  /** The types that are being flattened, since a type such as JSON contains itself. */
  #within = new Set();

  constructor(checker, client) {
    this.checker = checker;
    this.client = client;
  }

  add(place, type, flow) {
    if (type.isErrorType()) throw new Error(`The type of ${place} cannot be resolved.`);
    const bound = this.#boundOf(type);
    if (bound) this.add(place, bound, flow);
    else if (type.isUnionType()) for (const alternative of type.getTypes()) this.add(place, alternative, flow);
    else if (type.flags & TypeFlags.Conditional)
      for (const branch of [type.getTrueType(), type.getFalseType()]) this.add(place, branch, flow);
    else if (type.isTypeParameter()) this.lines.push(`${place}: generic`);
    else if (type.isSubstitutionType()) this.add(place, type.getBaseType(), flow);
    else if (!(type.flags & (TypeFlags.Object | TypeFlags.Intersection)))
      this.lines.push(`${place}: ${this.checker.typeToString(type)}`);
    else if (this.#within.has(type.id)) this.lines.push(`${place}: recursive`);
    // It is half of all lines, and is listed under its own name.
    else if (type.id === this.client?.id && place !== 'type Client') this.lines.push(`${place}: Client`);
    else {
      this.#within.add(type.id);
      this.#addStructure(place, type, flow);
      this.#within.delete(type.id);
    }
  }

  /** A type that is inferred from what a user writes takes whatever its constraint does. */
  #boundOf(type) {
    const isOpen = (part) => part.isTypeParameter() || part.flags & TypeFlags.Conditional;
    if (!(type.isIntersectionType() ? type.getTypes().some(isOpen) : type.isTypeParameter())) return undefined;
    const bound = this.checker.getBaseConstraintOfType(type);
    return bound && bound.id !== type.id && !(bound.flags & (TypeFlags.Unknown | TypeFlags.Any)) ? bound : undefined;
  }

  #addStructure(place, type, flow) {
    const { checker } = this;
    const name = foreignNameOf(type);
    if (type.isTupleType()) {
      for (const [at, item] of checker.getTypeArguments(type).entries()) this.add(`${place}[${at}]`, item, flow);
    } else if (checker.isArrayType(type)) {
      this.add(`${place}[]`, checker.getTypeArguments(type)[0], flow);
    } else if (name === 'Promise' || name === 'PromiseLike') {
      this.add(`${place}<${name}>`, checker.getTypeArguments(type)[0], flow);
    } else if (name) {
      this.lines.push(`${place}: ${name}`);
    } else {
      this.#addMembers(place, type, flow);
    }
  }

  #addMembers(place, type, flow) {
    const { checker } = this;
    const calls = checker.getSignaturesOfType(type, SignatureKind.Call);
    const constructions = checker.getSignaturesOfType(type, SignatureKind.Construct);
    for (const signature of calls) this.#addSignature(place, signature, flow);
    for (const signature of constructions) this.#addSignature(`${place}.new`, signature, flow);
    for (const { valueType } of checker.getIndexInfosOfType(type)) this.add(`${place}.*`, valueType, flow);

    const fields = checker
      .getPropertiesOfType(type)
      .filter((field) => !isForeign(field) && !/^(prototype$|#)/.test(field.name));
    for (const field of fields)
      this.#addSlot(`${place}.${field.name}`, checker.getTypeOfSymbol(field), flow, isOptional(field));
    const required = fields.filter((field) => !isOptional(field)).map(({ name }) => name);
    if (calls.length + constructions.length === 0)
      this.lines.push(`${place}: object`, ...presenceOf(place, required, flow));
  }

  /** Arguments flow against the function itself: users are given those of a callback that they pass. */
  #addSignature(place, signature, flow) {
    const required = [];
    for (const [at, parameter] of this.#parametersOf(signature).entries()) {
      this.#addSlot(`${place}(${at})`, parameter.type, OPPOSITE[flow], parameter.isOptional);
      if (!parameter.isOptional) required.push(String(at));
    }
    if (flow === 'out') this.lines.push(requires(`${place}(...)`, required));
    else this.lines.push(...required.map((at) => `${place}(${at}) is always given`));
    this.add(`${place}()`, signature.getReturnType(), flow);
  }

  /** A rest parameter of a tuple type is, to a caller, the parameters that the tuple lists. */
  #parametersOf(signature) {
    const { checker } = this;
    return signature.getParameters().flatMap((symbol, at, all) => {
      const type = checker.getTypeOfSymbol(symbol);
      const isRest = signature.hasRestParameter && at === all.length - 1;
      if (!isRest) return { type, isOptional: checker.isOptionalParameter(symbol.valueDeclaration.resolve()) };
      if (!type.isTupleType()) return { type, isOptional: true };
      const { elementFlags } = type.getTarget();
      return checker
        .getTypeArguments(type)
        .map((item, index) => ({ type: item, isOptional: !(elementFlags[index] & ElementFlags.Required) }));
    });
  }

  /** Whether it may be left out has a line of its own, so the `undefined` that only says so is not listed. */
  #addSlot(place, type, flow, mayBeLeftOut) {
    const isImplied = ({ flags }) => mayBeLeftOut && flags & TypeFlags.Undefined;
    const alternatives = type.isUnionType() ? type.getTypes().filter((each) => !isImplied(each)) : [type];
    for (const alternative of alternatives) this.add(place, alternative, flow);
  }
}

export function typeLines(file, root) {
  const api = new API({ cwd: root });
  try {
    const options = { strict: true, module: ModuleKind.NodeNext, target: ScriptTarget.ES2023, types: ['node'] };
    const program = api.createProgram([file], { ...options, typeRoots: [`${root}/node_modules/@types`] });
    const { checker } = program.getProject();
    const exported = checker.getExportsOfModule(checker.getSymbolOfSourceFile(file)).map((symbol) => ({
      name: symbol.name,
      target: symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
    }));
    const client = exported.find(({ name }) => name === 'Client');
    const flattener = new Flattener(checker, client && checker.getDeclaredTypeOfSymbol(client.target));
    for (const { name, target } of exported) {
      if (target.flags & SymbolFlags.Value) flattener.add(`value ${name}`, checker.getTypeOfSymbol(target), 'out');
      if (target.flags & SymbolFlags.Type)
        flattener.add(`type ${name}`, checker.getDeclaredTypeOfSymbol(target), 'out');
    }
    return flattener.lines;
  } finally {
    api.close();
  }
}
