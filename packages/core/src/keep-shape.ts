const specimens: unknown[] = [];

/**
 * Keeps one empty object of a class whose objects are made for each append or page. When the last of a class is
 * collected, V8 throws away all the fast code that knew its shape, and each burst after a pause would start without it.
 */
export function keepShape(specimen: unknown): void {
  specimens.push(specimen);
}
