#!/usr/bin/env node
// Chooses which build to load. main.js has every command, so a name that is missing here only costs time.

const quickCommands = ["ls", "show", "tail", "export", "new", "append", "rename", "pin", "unpin", "rm"];
const name = process.argv.slice(2).find((word, i, words) => !word.startsWith("-") && words[i - 1] !== "--home");

import(new URL(quickCommands.includes(name ?? "") ? "quick.js" : "main.js", import.meta.url).href);
