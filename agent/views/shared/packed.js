// Unpacks what packing.py made. Times are milliseconds.

import { GAP_FOLLOWS } from "./trend.js";

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export const unpackDocument = async (base64) => JSON.parse(new TextDecoder().decode(await inflate(base64)));

/** `tag` has its `first` time, its `step` and the titles of its `strips`. It becomes a series for `trend`. */
export async function unpackTrend(tag, { packed, points, numbers, bucket }) {
  const planes = await inflate(packed);
  const plane = (at) => planes.subarray(at * points, (at + 1) * points);
  numbers.forEach((name, place) => {
    const bytes = new Uint8Array(8 * points);
    for (let byte = 0; byte < 8; byte++) {
      for (let i = 0, at = (8 * place + byte) * points; i < points; i++) bytes[8 * i + byte] = planes[at + i];
    }
    tag[name] = new Float64Array(bytes.buffer);
  });
  const [times, ends, flags] = [tag.steps, new Float64Array(points), plane(8 * numbers.length).slice()];
  for (let i = 0, elapsed = 0; i < points; i++) times[i] = tag.first + (elapsed += times[i]) / 1000;
  for (let i = 0; i < points; i++) ends[i] = i + 1 === points || flags[i] & GAP_FOLLOWS ? times[i] + tag.step : times[i + 1];
  const strips = tag.strips.map((title, at) => (
    { title, starts: times, ends, seen: plane(8 * numbers.length + 1 + at).slice() }));
  const text = planes.slice((8 * numbers.length + 1 + strips.length) * points);
  let sentences;
  const sentence = (i) => (sentences ??= new TextDecoder().decode(text).split("\n"))[i];
  return Object.assign(tag, { times, flags, strips, bucket, sentence });
}
