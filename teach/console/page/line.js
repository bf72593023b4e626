// The line to the console: its state comes in, and commands go out.
const SILENCE = 3000; // ms, after which the page says that it is out of date
export const state = {};
let socket;
let listeners;
let heard = performance.now();
let offsets = []; // s by which the console's clock was ahead of this page's, less the delay of each recent message

export function connect({ changed, offline, file }) {
  listeners = { changed, offline, file };
  open();
  setInterval(() => performance.now() - heard > SILENCE && offline(), 500);
}

function open() {
  socket = new WebSocket(new URL("panel", location.href.replace(/^http/, "ws")));
  socket.onmessage = ({ data }) => {
    heard = performance.now();
    if (data instanceof Blob) return listeners.file(state.download, data);
    const { stamp, ...parts } = JSON.parse(data);
    offsets = [...offsets.slice(-100), stamp - heard / 1000];
    Object.assign(state, parts);
    listeners.changed(Object.keys(parts));
  };
  socket.onclose = () => {
    listeners.offline();
    setTimeout(open, 1000);
  };
}

// `at` is the time of the click or the key, which may have waited for this page.
export function send(type, fields = {}, at = window.event?.timeStamp ?? performance.now()) {
  const stamp = offsets.length ? at / 1000 + Math.max(...offsets) : 0;
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, stamp, ...fields }));
  else listeners.offline();
}

// Until all that was sent has left, so that a Stop never queues behind much.
export async function drained() {
  while (socket.bufferedAmount && socket.readyState === WebSocket.OPEN) await new Promise((resolve) => setTimeout(resolve));
}
