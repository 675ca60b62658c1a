export const notes = (count: number, from = 1) =>
  Array.from({ length: count }, (_, i) => ({ type: "note", text: `note ${from + i}` }));

export async function readAll(session, options?) {
  const all = [];
  for await (const { records } of session.read(options)) all.push(...records);
  return all;
}
