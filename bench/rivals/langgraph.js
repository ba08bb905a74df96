import { Annotation, END, START, StateGraph } from '@langchain/langgraph';
import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import { callTool, decide } from '../work.js';

const State = Annotation.Root({ run: Annotation(), at: Annotation(), decision: Annotation(), result: Annotation() });

export async function start(site) {
  const checkpointer = PostgresSaver.fromConnString(await site.postgresUrl());
  await checkpointer.setup();
  site.atEnd(() => checkpointer.end());
  const graph = new StateGraph(State)
    .addNode('decide', ({ run, at }) => ({ decision: decide(run, at) }))
    .addNode('call', ({ decision, at }) => ({ result: callTool(decision.input), at: at + 1 }))
    .addEdge(START, 'decide')
    .addConditionalEdges('decide', ({ decision }) => (decision.call ? 'call' : END))
    .addEdge('call', 'decide')
    .compile({ checkpointer });
  return (id, run) =>
    graph.invoke({ run, at: 0 }, { configurable: { thread_id: id }, durability: 'sync', recursionLimit: 1000 });
}
