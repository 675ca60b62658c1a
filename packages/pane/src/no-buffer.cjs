// Stands for Node's `buffer` in the bundle. level does without it, and afterseq stores only Uint8Arrays.
module.exports = null;
