// Unpacks what blocks.py packed, each block once and only when it is needed.

const unpacked = new Map();

function once(text, read) {
  if (!unpacked.has(text)) {
    const bytes = Uint8Array.fromBase64?.(text) ??
      Uint8Array.from(atob(text), (c) => c.charCodeAt());
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    unpacked.set(text, read(new Response(stream)));
  }
  return unpacked.get(text);
}

export function unpackJson(text) {
  return once(text, (response) => response.json());
}

export function unpackColumns(text, width) {
  return once(text, async (response) => {
    const planes = new Uint8Array(await response.arrayBuffer());
    const bytes = new Uint8Array(planes.length), size = planes.length / 8, rows = size / width;
    for (let plane = 0; plane < 8; plane++) {
      for (let at = 0; at < size; at++) bytes[at * 8 + plane] = planes[plane * size + at];
    }
    return Array.from(
      { length: width },
      (_, n) => new Float64Array(bytes.buffer, n * rows * 8, rows),
    );
  });
}
