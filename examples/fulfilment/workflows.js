import { governedCall, runTask } from 'palier/workflow';

export async function returnOrder(orderId) {
  const input = { orderId };
  const check = await runTask({ agent: 'returns', objective: `May order ${orderId} be refunded?`, input });
  if (check.status !== 'completed' || !check.output.isEligible) return 'declined';

  const refund = await governedCall({ tool: 'refund_order', objective: `Order ${orderId} came back.`, input });
  return refund.status === 'completed' ? `refunded by ${refund.operationId}` : refund.status;
}
