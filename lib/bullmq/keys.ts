/** The names of a fleet's keys in Redis, after the prefix of its queue. */
export const JOB_PREFIX = 'xb-';

function escape(name: string): string {
  return name.replace(/[^\w.-]/g, (char) => `%${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** BullMQ refuses ids that are integers or hold a colon, and keeps keys such as `wait` for itself. */
export function jobIdOf(id: string): string {
  return JOB_PREFIX + escape(id);
}

/** Scripts take '' for no group. */
export function groupKeyOf(group: string | undefined): string {
  return group ? `xb.group.${escape(group)}` : '';
}
