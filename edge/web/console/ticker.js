// A worker. Browsers slow the timers of a hidden tab to one a minute, but not those of its workers.

setInterval(() => postMessage(null), 2000);
