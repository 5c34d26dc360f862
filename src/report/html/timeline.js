"use strict";

const fullyBusy = 255;
const fewestBucketsInView = 16;
const timeUnits = [[1e9, "s"], [1e6, "ms"], [1e3, "us"], [1, "ns"]];

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** In the unit that suits `largestNs`, with enough decimals to tell apart times that differ by `stepNs`. */
function formatTime(ns, largestNs, stepNs) {
  const [size, unit] = timeUnits.find(([least]) => largestNs >= least) ?? timeUnits.at(-1);
  return `${(ns / size).toFixed(clamp(Math.ceil(Math.log10(size / stepNs) - 1e-9), 0, 9))} ${unit}`;
}

function roundStep(finest) {
  const power = 10 ** Math.floor(Math.log10(finest));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= finest);
}

class Lane {
  constructor(canvas) {
    const hex = canvas.dataset.buckets;
    const bytesAt = (offset) =>
      Uint8Array.from({ length: hex.length / 4 }, (_, i) =>
        parseInt(hex.slice(4 * i + offset, 4 * i + offset + 2), 16));
    this.canvas = canvas;
    this.series = bytesAt(0);
    this.busy = bytesAt(2);
  }

  /** Pairs of series and share of the time, between two fractions of the whole run. */
  shares(from, to) {
    const count = this.busy.length;
    const shares = new Map();
    for (let i = Math.max(0, Math.floor(from * count)); i < Math.min(to * count, count); ++i) {
      if (this.busy[i] === 0) continue;
      const overlap = (Math.min((i + 1) / count, to) - Math.max(i / count, from)) / (to - from);
      shares.set(this.series[i], (shares.get(this.series[i]) ?? 0) + (overlap * this.busy[i]) / fullyBusy);
    }
    return [...shares].sort(([a], [b]) => a - b);
  }

  draw(start, span, colours, width, height) {
    Object.assign(this.canvas, { width, height });
    const context = this.canvas.getContext("2d");
    for (let x = 0; x < width; ++x) {
      let top = height;
      for (const [series, share] of this.shares(start + (span * x) / width, start + (span * (x + 1)) / width)) {
        top -= share * height;
        context.fillStyle = colours[series] ?? "gray";
        // Brief work still gets a pixel.
        context.fillRect(x, Math.min(top, height - 1), 1, Math.max(share * height, 1));
      }
    }
  }
}

/** The view is `start` and `span`, as fractions of the whole run. */
class Timeline {
  start = 0;
  span = 1;

  constructor(element) {
    const legend = [...element.querySelectorAll(".legend li")];
    this.names = legend.map((item) => item.textContent);
    this.colours = legend.map((item) => getComputedStyle(item).getPropertyValue("--colour"));
    this.durationNs = Math.max(1, Number(element.dataset.durationNs));
    this.lanes = [...element.querySelectorAll("canvas")].map((canvas) => new Lane(canvas));
    this.leastSpan = fewestBucketsInView / Math.max(fewestBucketsInView, ...this.lanes.map((lane) => lane.busy.length));
    this.axis = element.querySelector(".axis");
    this.range = element.querySelector("output");
    this.buttons = Object.fromEntries([...element.querySelectorAll("button")].map((one) => [one.name, one]));
    this.listenToControls(element.querySelector(".lanes"));
    for (const lane of this.lanes) this.listenToPointer(lane);
    this.draw();
    new ResizeObserver(() => this.draw()).observe(this.axis);
  }

  listenToControls(lanes) {
    this.buttons.in.onclick = () => this.zoom(0.5);
    this.buttons.out.onclick = () => this.zoom(2);
    this.buttons.all.onclick = () => this.show(0, 1);
    const keys = {
      "+": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      ArrowLeft: () => this.pan(-0.2),
      ArrowRight: () => this.pan(0.2),
    };
    lanes.onkeydown = (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    };
  }

  listenToPointer(lane) {
    const canvas = lane.canvas;
    const position = (event) => (event.clientX - canvas.getBoundingClientRect().left) / canvas.clientWidth;
    let grabbedAt = null;
    canvas.ondblclick = (event) => this.zoom(0.25, position(event));
    canvas.onpointerdown = (event) => {
      grabbedAt = position(event);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointerup = canvas.onpointercancel = () => (grabbedAt = null);
    canvas.onpointermove = (event) => {
      if (grabbedAt === null) {
        canvas.title = this.describe(lane, position(event));
        return;
      }
      this.pan(grabbedAt - position(event));
      grabbedAt = position(event);
    };
    // A plain scroll is left to the page. A pinch on a touchpad arrives as Ctrl+scroll.
    canvas.onwheel = (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(clamp(event.deltaY / 100, -0.5, 0.5)), position(event));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / canvas.clientWidth);
      else return;
      event.preventDefault();
    };
  }

  describe(lane, position) {
    const at = this.start + position * this.span;
    const parts = lane
      .shares(at, at + this.span / lane.canvas.clientWidth)
      .map(([series, share]) => `${this.names[series] ?? "other"} ${Math.round(100 * share)}%`);
    return `${this.time(at)}: ${parts.join(", ") || "idle"}`;
  }

  time(fraction) {
    const toNs = (part) => part * this.durationNs;
    return formatTime(toNs(fraction), toNs(this.start + this.span), toNs(this.span) / 100);
  }

  zoom(factor, position = 0.5) {
    const span = clamp(this.span * factor, this.leastSpan, 1);
    this.show(this.start + position * (this.span - span), span);
  }

  pan(views) {
    this.show(this.start + views * this.span, this.span);
  }

  show(start, span) {
    this.start = clamp(start, 0, 1 - span);
    this.span = span;
    this.draw();
  }

  draw() {
    const width = Math.round(this.axis.clientWidth * devicePixelRatio);
    const height = Math.round((this.lanes[0]?.canvas.clientHeight ?? 0) * devicePixelRatio);
    for (const lane of this.lanes) lane.draw(this.start, this.span, this.colours, width, height);
    this.drawAxis();
    this.range.textContent = `${this.time(this.start)} to ${this.time(this.start + this.span)}`;
    this.buttons.in.disabled = this.span <= this.leastSpan;
    this.buttons.out.disabled = this.buttons.all.disabled = this.span >= 1;
  }

  drawAxis() {
    const labelPixels = 64;
    const startNs = this.start * this.durationNs;
    const spanNs = this.span * this.durationNs;
    const labelNs = (spanNs * labelPixels) / Math.max(this.axis.clientWidth, 2 * labelPixels);
    const stepNs = roundStep(Math.max(1, labelNs));
    this.axis.replaceChildren();
    for (let i = Math.ceil(startNs / stepNs); i * stepNs <= startNs + spanNs - 0.8 * labelNs; ++i) {
      const tick = this.axis.appendChild(document.createElement("span"));
      tick.style.left = `${(100 * (i * stepNs - startNs)) / spanNs}%`;
      tick.textContent = formatTime(i * stepNs, startNs + spanNs, stepNs);
    }
  }
}

for (const element of document.querySelectorAll(".timeline")) new Timeline(element);
