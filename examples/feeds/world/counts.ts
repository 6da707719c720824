// What the hosts' notes add up to.
import { BAN_MS, type Host } from './hosts.js';

/** The most requests that any one host got within a second, wherever that second begins. */
export function busiestSecond(hosts: Host[], since = 0): number {
  let most = 0;
  for (const { requests } of hosts) {
    const times = requests.map(({ at }) => at).filter((at) => at >= since);
    let first = 0;
    for (const [last, at] of times.entries()) {
      while (at - times[first]! >= 1000) first++;
      most = Math.max(most, last - first + 1);
    }
  }
  return most;
}

/** For each host, how far into the ban each request came. The one that began it is left out. */
export function duringBan(hosts: Host[]): number[][] {
  const bannedAt = hosts[0]!.bannedAt!;
  return hosts.map(({ requests }) =>
    requests.map(({ at }) => at - bannedAt).filter((ms) => ms > 0 && ms < BAN_MS),
  );
}

/** How many answers had each status. */
export function statuses(hosts: Host[], since = 0): Record<number, number> {
  const counts: Record<number, number> = {};
  for (const { at, status } of hosts.flatMap(({ requests }) => requests)) {
    if (at >= since) counts[status] = (counts[status] ?? 0) + 1;
  }
  return counts;
}
