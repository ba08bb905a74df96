import { decodeJwt } from 'jose';
import { NothingHappened, TryLater } from '../../index.ts';
import { CRASH, currentAttempt } from './attempt.ts';
import { clock } from './clock.ts';
import { ORDERS, TIMEOUT_MS, WRITES } from './setup.ts';

export const SEND_FAULTS = [
  'lost request',
  'lost answer',
  'slow request',
  'slow answer',
  'cut connection',
  'refusal',
  'try later',
];
export const CALL_FAULTS = ['failed call', 'hung call', 'mismatch'];

/** The system of record, and the network to it. It keeps what its tools declare, and nothing more: it refunds twice if asked. */
export class Target {
  orders = Object.fromEntries(
    Object.entries(ORDERS).map(([order, total]) => [order, { total, refunded: false, balance: 0 }]),
  );
  /** The requests and answers that are on their way. */
  network = [];
  /** While it is down, every call of a tool fails and no request arrives. */
  isDown = false;

  constructor(record) {
    this.record = record;
  }

  effectOf(operationId) {
    return this.record.effects.findLast((effect) => effect.operationId === operationId);
  }

  /** Any call that changes nothing. A decision is one too, but does not need the target. */
  read(answer, { isDown } = this) {
    const attempt = currentAttempt();
    if (attempt.isDead) throw CRASH;
    const fault = attempt.meet('call', ['failed call', 'hung call']);
    if (fault === 'failed call' || isDown) throw new Error('The service answered 503.');
    return fault ? new Promise(() => attempt.hang()) : answer();
  }

  fetch(to, taskId) {
    this.record.fetches.push({ to, taskId, tick: this.record.tick() });
    return this.read(() => 'a page');
  }

  facts(tool, order) {
    this.record.factsReadFor.add(tool);
    return this.read(() => {
      const { total, refunded, balance } = this.orders[order];
      const facts = WRITES[tool].does === 'credit' ? { balance } : { total, refunded };
      currentAttempt().factsRead = { facts, tick: this.record.tick() };
      return facts;
    });
  }

  lookUp(operationId) {
    return this.read(() => (this.effectOf(operationId) ? { found: true, output: 'made' } : { found: false }));
  }

  verify(operationId) {
    return this.read(() => {
      const answer = this.effectOf(operationId) !== undefined && !currentAttempt().meet('call', ['mismatch']);
      this.record.verifications.push({ operationId, answer });
      return answer;
    });
  }

  send(tool, action, { order, amount }, { task, operationId, token, facts }) {
    const attempt = currentAttempt();
    if (attempt.isDead) throw CRASH;
    const { agent, expiresAtMs, attempt: nth } = decodeJwt(token);
    const { claim, factsRead } = attempt;
    const send = { tool, action, order, amount, facts, taskId: task.id, operationId, agent, nth, claim, factsRead };
    Object.assign(send, { tick: this.record.tick(), claimedAt: expiresAtMs - TIMEOUT_MS });
    this.record.sends.push(send);

    const fault = this.isDown ? 'lost request' : attempt.meet('send');
    send.isPutOff = fault === 'try later';
    const message = { send, attempt, landsBy: expiresAtMs + (WRITES[tool].settleMs ?? 0) };
    if (['refusal', 'try later', 'lost request'].includes(fault)) send.goneAt = send.tick;
    else if (fault !== 'slow request' && fault !== 'cut connection') this.land(message);
    if (!send.goneAt || fault === 'slow answer') this.network.push(message);

    if (fault === 'refusal') throw new NothingHappened('refused');
    if (fault === 'try later') throw new TryLater('rate_limited', 'Slow down.', { retryAfterMs: 2000 });
    if (fault === 'slow request' || fault === 'slow answer')
      return new Promise((resolve) => {
        message.answer = () => resolve('made');
        attempt.hang();
      });
    if (fault) throw new Error('socket hang up');
    return 'made';
  }

  land({ send }) {
    if (send.goneAt) return;
    send.goneAt = this.record.tick();
    const { does, windowMs = 0 } = WRITES[send.tool];
    if (clock.now < this.effectOf(send.operationId)?.at + windowMs) return;
    const order = this.orders[send.order];
    this.record.effects.push({
      ...send,
      sentAt: send.tick,
      tick: send.goneAt,
      at: clock.now,
      wasRefunded: order.refunded,
    });
    if (does === 'refund') order.refunded = true;
    if (does === 'credit') order.balance += send.action === 'write' ? send.amount : -send.amount;
  }
}
