# A policy for the retail shop of τ-bench, following the rules that its authors wrote in prose.
#
# Recorded tools have no `facts`, so the rules judge by what the task has read so far. Each deny checks one thing, and
# stays silent where what it needs has not been read: another rule then denies the call for that.
# The customer's explicit "yes" is in the dialogue, which a policy does not see. It is left to the approver.
rules:
  - id: look-things-up
    decision: allow
    tools:
      [
        find_user_id_by_email,
        find_user_id_by_name_zip,
        get_user_details,
        get_order_details,
        get_product_details,
        list_all_product_types,
        calculate,
        think,
        transfer_to_human_agents,
      ]

  - id: changes-need-approval
    decision: require_approval
    tools:
      [
        cancel_pending_order,
        modify_pending_order_address,
        modify_pending_order_items,
        modify_pending_order_payment,
        return_delivered_order_items,
        exchange_delivered_order_items,
        modify_user_address,
      ]

  # The customer: the first one whom the task finds.

  - id: authenticate-first
    decision: deny
    when: >-
      !tool.startsWith('find_user_id_') && !(tool in ['calculate', 'think', 'transfer_to_human_agents'])
      && !task.steps.exists(s, s.call.startsWith('find_user_id_') && s.status == 'read')
    reason: First find the customer by email, or by name and zip code.

  - id: one-customer-per-task
    decision: deny
    tools: [get_user_details, modify_user_address]
    when: >-
      cel.bind(found, task.steps.filter(s, s.call.startsWith('find_user_id_') && s.status == 'read'),
        size(found) > 0 && input.user_id != found[0].output)
    reason: This task serves the customer who was found first, and nobody else.

  - id: read-own-orders-only
    decision: deny
    tools: [get_order_details]
    when: >-
      task.steps.exists(s, s.call == 'get_user_details' && s.status == 'read' && !(input.order_id in s.output.orders))
    reason: That order is not in the customer's profile.

  - id: change-own-orders-only
    decision: deny
    tools:
      &order-changes [
        cancel_pending_order,
        modify_pending_order_address,
        modify_pending_order_items,
        modify_pending_order_payment,
        return_delivered_order_items,
        exchange_delivered_order_items,
      ]
    when: >-
      cel.bind(found, task.steps.filter(s, s.call.startsWith('find_user_id_') && s.status == 'read'),
        size(found) > 0 && task.steps.exists(s, s.call == 'get_order_details' && s.status == 'read'
          && s.input.order_id == input.order_id && s.output.user_id != found[0].output))
    reason: That order belongs to another customer.

  # The order

  - id: read-order-first
    decision: deny
    tools: *order-changes
    when: >-
      !task.steps.exists(s, s.call == 'get_order_details' && s.status == 'read' && s.input.order_id == input.order_id)
    reason: Read the order and check its status before changing it.

  - id: once-per-order
    decision: deny
    tools: *order-changes
    when: >-
      task.steps.exists(s, s.status == 'executed' && s.call in ['cancel_pending_order', 'modify_pending_order_items',
        'return_delivered_order_items', 'exchange_delivered_order_items'] && s.input.order_id == input.order_id)
    reason: After a cancellation, a return, an exchange or a change of items, an order takes no further change.

  - id: order-status
    decision: deny
    tools: *order-changes
    when: >-
      cel.bind(reads,
        task.steps.filter(s, s.call == 'get_order_details' && s.status == 'read' && s.input.order_id == input.order_id),
        size(reads) > 0 && reads.last().output.status != (tool.contains('_delivered_') ? 'delivered' : 'pending'))
    reason: Only a pending order can be cancelled or modified, and only a delivered one returned or exchanged.

  - id: cancellation-reason
    decision: deny
    tools: [cancel_pending_order]
    when: >-
      !(input.reason in ['no longer needed', 'ordered by mistake'])
    reason: The reason must be "no longer needed" or "ordered by mistake".

  # The items

  - id: items-of-the-order
    decision: deny
    tools: [modify_pending_order_items, return_delivered_order_items, exchange_delivered_order_items]
    when: >-
      size(input.item_ids) == 0 || cel.bind(reads,
        task.steps.filter(s, s.call == 'get_order_details' && s.status == 'read' && s.input.order_id == input.order_id),
        size(reads) > 0 && input.item_ids.exists(id,
          size(input.item_ids.filter(other, other == id))
            > size(reads.last().output.items.filter(item, item.item_id == id))))
    reason: List at least one item, and each no more often than the order holds it.

  # CEL can neither count through a list nor add one up, so the rules that pair items spell out ten positions.
  - id: one-new-item-for-each
    decision: deny
    tools: &swaps [modify_pending_order_items, exchange_delivered_order_items]
    when: size(input.item_ids) != size(input.new_item_ids) || size(input.item_ids) > 10
    reason: Give one new item for each old one, in the same order. For more than ten, transfer to a person.

  - id: new-item-differs
    decision: deny
    tools: *swaps
    when: >-
      [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].exists(i,
        i < size(input.item_ids) && i < size(input.new_item_ids) && input.item_ids[i] == input.new_item_ids[i])
    reason: An item can only be swapped for another variant. Leave out the items that stay.

  - id: same-product-in-stock
    decision: deny
    tools: *swaps
    when: >-
      [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].exists(i, i < size(input.item_ids) && i < size(input.new_item_ids)
        && cel.bind(reads,
          task.steps.filter(s, s.call == 'get_product_details' && s.status == 'read'
            && input.item_ids[i] in s.output.variants && input.new_item_ids[i] in s.output.variants),
          size(reads) == 0 || !reads.last().output.variants[input.new_item_ids[i]].available))
    reason: Read the product, and choose an available variant of that same product.

  # The money

  - id: own-payment-method
    decision: deny
    tools:
      [
        modify_pending_order_items,
        modify_pending_order_payment,
        return_delivered_order_items,
        exchange_delivered_order_items,
      ]
    when: >-
      !task.steps.exists(s, s.status == 'read' && (
        s.call == 'get_user_details' && input.payment_method_id in s.output.payment_methods
        || s.call == 'get_order_details' && s.input.order_id == input.order_id
          && s.output.payment_history.exists(paid, paid.payment_method_id == input.payment_method_id)))
    reason: Use a payment method from the customer's profile, or the one that paid for the order.

  - id: refund-to-source-or-gift-card
    decision: deny
    tools: [return_delivered_order_items]
    when: >-
      !input.payment_method_id.startsWith('gift_card_')
      && task.steps.exists(s, s.call == 'get_order_details' && s.status == 'read' && s.input.order_id == input.order_id
        && s.output.payment_history[0].payment_method_id != input.payment_method_id)
    reason: A refund goes to the method that paid for the order, or to one of the customer's gift cards.

  - id: payment-method-differs
    decision: deny
    tools: [modify_pending_order_payment]
    when: >-
      task.steps.exists(s, s.call == 'get_order_details' && s.status == 'read' && s.input.order_id == input.order_id
        && s.output.payment_history[0].payment_method_id == input.payment_method_id)
    reason: The order was paid with that method already.

  # A gift card whose balance the task has not read counts as empty.
  - id: gift-card-covers-order
    decision: deny
    tools: [modify_pending_order_payment]
    when: >-
      input.payment_method_id.startsWith('gift_card_') && cel.bind(balances,
        task.steps.filter(s, s.call == 'get_user_details' && s.status == 'read'
          && input.payment_method_id in s.output.payment_methods)
          .map(s, s.output.payment_methods[input.payment_method_id].balance),
        task.steps.exists(s, s.call == 'get_order_details' && s.status == 'read' && s.input.order_id == input.order_id
          && (size(balances) == 0 || s.output.payment_history[0].amount > balances.last())))
    reason: The gift card's balance, as last read in the profile, does not cover the order.

  - id: gift-card-covers-difference
    decision: deny
    tools: *swaps
    when: >-
      input.payment_method_id.startsWith('gift_card_') && cel.bind(balances,
        task.steps.filter(s, s.call == 'get_user_details' && s.status == 'read'
          && input.payment_method_id in s.output.payment_methods)
          .map(s, s.output.payment_methods[input.payment_method_id].balance),
        cel.bind(extra,
          [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].map(i, i >= size(input.item_ids) || i >= size(input.new_item_ids) ? 0.0 :
            cel.bind(orders,
              task.steps.filter(s, s.call == 'get_order_details' && s.status == 'read'
                && s.input.order_id == input.order_id && s.output.items.exists(item, item.item_id == input.item_ids[i])),
              cel.bind(products,
                task.steps.filter(s, s.call == 'get_product_details' && s.status == 'read'
                  && input.new_item_ids[i] in s.output.variants),
                size(orders) == 0 || size(products) == 0 ? 0.0 :
                  double(products.last().output.variants[input.new_item_ids[i]].price)
                    - double(orders.last().output.items.filter(item, item.item_id == input.item_ids[i])[0].price)))),
          extra[0] + extra[1] + extra[2] + extra[3] + extra[4] + extra[5] + extra[6] + extra[7] + extra[8] + extra[9]
            > (size(balances) == 0 ? 0.0 : double(balances.last())) + 0.005))
    reason: The gift card's balance, as last read in the profile, does not cover the difference in price.
