export async function count(items: AsyncIterable<unknown>, each: (item) => number, until = Infinity) {
  let sum = 0;
  for await (const item of items) {
    sum += each(item);
    if (sum >= until) break;
  }
  return sum;
}

export function linesIn(bytes: Uint8Array) {
  let lines = 0;
  for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
  return lines;
}

export const length = (list: Promise<unknown>, field?: string) => list.then((all) => (field ? all[field] : all).length);
