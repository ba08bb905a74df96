# palier policy test examples/retail/cases.yaml --policy examples/retail/policy.yaml
# The customers, orders and products here are made up.
cases:
  - name: nothing is shown before the customer is found
    call: { agent: replay, tool: get_order_details, input: { order_id: "#A1" } }
    expect: deny
    rule: authenticate-first

  - name: a pending order that was read can be cancelled, with approval
    call:
      agent: replay
      tool: cancel_pending_order
      input: { order_id: "#A1", reason: no longer needed }
      task:
        steps: &read-so-far
          - &found { call: find_user_id_by_email, input: { email: customer@example.com }, output: customer_1 }
          - &profile
            call: get_user_details
            input: { user_id: customer_1 }
            output:
              orders: ["#A1", "#A2"]
              payment_methods: { credit_card_1: {}, paypal_1: {}, gift_card_1: { balance: 15 } }
          - &pending
            call: get_order_details
            input: { order_id: "#A1" }
            output:
              user_id: customer_1
              status: pending
              items: &lamps [{ item_id: lamp-s, price: 20 }, { item_id: lamp-s, price: 20 }]
              payment_history: &paid [{ payment_method_id: credit_card_1, amount: 40 }]
          - call: get_order_details
            input: { order_id: "#A2" }
            output: { user_id: customer_1, status: delivered, items: *lamps, payment_history: *paid }
          - call: get_product_details
            input: { product_id: lamp }
            output:
              variants:
                lamp-s: { available: true, price: 20 }
                lamp-m: { available: true, price: 30 }
                lamp-l: { available: false, price: 35 }
          - { call: get_product_details, output: { variants: { rug-s: { available: true, price: 20 } } } }
    expect: require_approval

  - name: another customer's profile stays closed
    call:
      agent: replay
      tool: get_user_details
      input: { user_id: customer_2 }
      task: { steps: *read-so-far }
    expect: deny
    rule: one-customer-per-task

  - name: an order outside the profile stays closed
    call:
      agent: replay
      tool: get_order_details
      input: { order_id: "#B1" }
      task: { steps: *read-so-far }
    expect: deny
    rule: read-own-orders-only

  - name: another customer's order cannot be changed
    call:
      agent: replay
      tool: cancel_pending_order
      input: { order_id: "#B1", reason: no longer needed }
      task:
        steps:
          - *found
          - { call: get_order_details, input: { order_id: "#B1" }, output: { user_id: customer_2, status: pending } }
    expect: deny
    rule: change-own-orders-only

  - name: an order is read before it is changed
    call:
      agent: replay
      tool: cancel_pending_order
      input: { order_id: "#A1", reason: no longer needed }
      task: { steps: [*found, *profile] }
    expect: deny
    rule: read-order-first

  - name: a delivered order cannot be cancelled
    call:
      agent: replay
      tool: cancel_pending_order
      input: { order_id: "#A2", reason: no longer needed }
      task: { steps: *read-so-far }
    expect: deny
    rule: order-status

  - name: an order whose items were changed cannot be cancelled
    call:
      agent: replay
      tool: cancel_pending_order
      input: { order_id: "#A1", reason: no longer needed }
      task:
        steps:
          - *found
          - *pending
          - { call: modify_pending_order_items, input: { order_id: "#A1" }, status: executed }
    expect: deny
    rule: once-per-order

  - name: a cancellation takes one of two reasons
    call:
      agent: replay
      tool: cancel_pending_order
      input: { order_id: "#A1", reason: too dear }
      task: { steps: *read-so-far }
    expect: deny
    rule: cancellation-reason

  - name: a gift card pays a difference that it covers
    call:
      agent: replay
      tool: exchange_delivered_order_items
      input: { order_id: "#A2", item_ids: [lamp-s], new_item_ids: [lamp-m], payment_method_id: gift_card_1 }
      task: { steps: *read-so-far }
    expect: require_approval

  - name: the differences of several items add up
    call:
      agent: replay
      tool: exchange_delivered_order_items
      input:
        { order_id: "#A2", item_ids: [lamp-s, lamp-s], new_item_ids: [lamp-m, lamp-m], payment_method_id: gift_card_1 }
      task: { steps: *read-so-far }
    expect: deny
    rule: gift-card-covers-difference

  - name: only what was ordered can be exchanged
    call:
      agent: replay
      tool: exchange_delivered_order_items
      input: { order_id: "#A2", item_ids: [lamp-m], new_item_ids: [lamp-s], payment_method_id: credit_card_1 }
      task: { steps: *read-so-far }
    expect: deny
    rule: items-of-the-order

  - name: each item needs a replacement
    call:
      agent: replay
      tool: exchange_delivered_order_items
      input: { order_id: "#A2", item_ids: [lamp-s, lamp-s], new_item_ids: [lamp-m], payment_method_id: credit_card_1 }
      task: { steps: *read-so-far }
    expect: deny
    rule: one-new-item-for-each

  - name: an item is not exchanged for itself
    call:
      agent: replay
      tool: exchange_delivered_order_items
      input: { order_id: "#A2", item_ids: [lamp-s], new_item_ids: [lamp-s], payment_method_id: credit_card_1 }
      task: { steps: *read-so-far }
    expect: deny
    rule: new-item-differs

  - name: a lamp is not exchanged for a rug
    call:
      agent: replay
      tool: exchange_delivered_order_items
      input: { order_id: "#A2", item_ids: [lamp-s], new_item_ids: [rug-s], payment_method_id: credit_card_1 }
      task: { steps: *read-so-far }
    expect: deny
    rule: same-product-in-stock

  - name: the new variant must be available
    call:
      agent: replay
      tool: exchange_delivered_order_items
      input: { order_id: "#A2", item_ids: [lamp-s], new_item_ids: [lamp-l], payment_method_id: credit_card_1 }
      task: { steps: *read-so-far }
    expect: deny
    rule: same-product-in-stock

  - name: somebody else's card is refused
    call:
      agent: replay
      tool: exchange_delivered_order_items
      input: { order_id: "#A2", item_ids: [lamp-s], new_item_ids: [lamp-m], payment_method_id: credit_card_9 }
      task: { steps: *read-so-far }
    expect: deny
    rule: own-payment-method

  - name: a refund does not go to a method that did not pay
    call:
      agent: replay
      tool: return_delivered_order_items
      input: { order_id: "#A2", item_ids: [lamp-s], payment_method_id: paypal_1 }
      task: { steps: *read-so-far }
    expect: deny
    rule: refund-to-source-or-gift-card

  - name: a new payment method must be another one
    call:
      agent: replay
      tool: modify_pending_order_payment
      input: { order_id: "#A1", payment_method_id: credit_card_1 }
      task: { steps: *read-so-far }
    expect: deny
    rule: payment-method-differs

  - name: a gift card must cover the whole order
    call:
      agent: replay
      tool: modify_pending_order_payment
      input: { order_id: "#A1", payment_method_id: gift_card_1 }
      task: { steps: *read-so-far }
    expect: deny
    rule: gift-card-covers-order
