"""Carries the queue's hooks and preemption on the stock scheduler: plan, promise, confirm.

1. **Plan.** The scheduler of `kubesched_scheduler.scheduling` tries a pod, or a whole group, on the
   watched cluster.
2. **Promise.** The executor keeps the planned room from other pods, has the victims evicted, and
   has the real scheduler try the pods again.
3. **Confirm.** The real scheduler runs its own filters, and /filter passes only the planned node.
   A group's binds are held until all have come. A promise that fails or expires is undone whole.

A plugin that has none of these hooks never runs any of this.
"""
