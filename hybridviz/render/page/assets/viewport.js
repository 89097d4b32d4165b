// Panning and zooming by mouse, wheel, trackpad and touch.

const MIN_SCALE = 0.05;
const MAX_SCALE = 5;
const USUAL_SCALE = 1.3; // pixels for each point
const READABLE_SCALE = 1.05;
const LEAST_READABLE_SCALE = 0.8;
const MARGIN = 28;
const IN_SIGHT = 60; // pixels of the drawing that panning leaves in view
const DRAG = 5; // pixels that a pointer may slip and still click

function within(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

export class Viewport {
  /** `content` is the group within the `surface` that moves. Whoever draws into it sets `layout`. */
  constructor(surface, content) {
    Object.assign(this, { surface, content, x: 0, y: 0, scale: 1, isDragging: false, pointers: new Map() });
    // Asking for the size after each change would lay the drawing out twice.
    new ResizeObserver(([{ contentRect }]) => {
      this.measured = contentRect.width ? contentRect : null;
    }).observe(surface);
    surface.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    surface.addEventListener("pointerdown", (event) => this.onDown(event));
    surface.addEventListener("pointermove", (event) => this.onMove(event));
    for (const end of ["pointerup", "pointercancel"]) {
      window.addEventListener(end, (event) => this.pointers.delete(event.pointerId));
    }
  }

  get size() {
    return this.measured ?? this.surface.getBoundingClientRect();
  }

  get place() {
    return { x: this.x, y: this.y, scale: this.scale };
  }

  moveTo({ x, y, scale = this.scale }) {
    Object.assign(this, { x, y, scale });
    this.content.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  panBy(right, down) {
    const inSight = (start, length, room) => within(start, IN_SIGHT - length * this.scale, room - IN_SIGHT);
    const { layout, size } = this;
    const x = inSight(this.x + right, layout.width, size.width);
    this.moveTo({ x, y: inSight(this.y + down, layout.height, size.height) });
  }

  /** About a point of the window, or else the middle. */
  zoomBy(factor, about) {
    const { left, top, width, height } = this.surface.getBoundingClientRect();
    const [x, y] = about ? [about[0] - left, about[1] - top] : [width / 2, height / 2];
    const scale = within(this.scale * factor, MIN_SCALE, MAX_SCALE);
    const ratio = scale / this.scale;
    this.moveTo({ x: x - (x - this.x) * ratio, y: y - (y - this.y) * ratio, scale });
  }

  /** All of the layout. If it must stay `readable`, a large one shows from its top, around `middle`. */
  fit(readable = false, middle = this.layout.width / 2) {
    const { layout } = this;
    const { width, height } = this.size;
    const [across, down] = [(width - 2 * MARGIN) / layout.width, (height - 2 * MARGIN) / layout.height];
    const least = readable ? within(across, LEAST_READABLE_SCALE, READABLE_SCALE) : MIN_SCALE;
    const scale = within(Math.min(across, down), least, USUAL_SCALE);
    const spare = width - layout.width * scale;
    const x = spare > 0 ? spare / 2 : within(width / 2 - middle * scale, spare - MARGIN, MARGIN);
    this.moveTo({ x, y: Math.max((height - layout.height * scale) / 2, MARGIN), scale });
  }

  /** A box that is near moves only into view, and one that is far moves to the middle. */
  bringIntoView([x, y, wide, high]) {
    const shift = (start, length, room) => {
      const end = start + length;
      if (length > room - 2 * MARGIN) return start < room && end > 0 ? 0 : MARGIN - start;
      if (end < -length || start > room + length) return (room - start - end) / 2;
      return start < 0 ? MARGIN - start : end > room - MARGIN ? room - 2 * MARGIN - end : 0;
    };
    const { scale, size } = this;
    const right = shift(this.x + x * scale, wide * scale, size.width);
    this.panBy(right, shift(this.y + y * scale, high * scale, size.height));
  }

  onWheel(event) {
    // In a notebook, the wheel scrolls past the page until that is clicked.
    if (window.self !== window.top && !document.hasFocus()) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
    const [right, down] = [event.deltaX * unit, event.deltaY * unit];
    // A pinch on a trackpad arrives as the wheel with Ctrl.
    if (event.ctrlKey || event.metaKey) {
      this.zoomBy(Math.exp(-within(down, -25, 25) / 100), [event.clientX, event.clientY]);
    } else if (event.shiftKey) this.panBy(-(right || down), 0);
    else this.panBy(-right, -down);
  }

  onDown(event) {
    if (event.button > 1) return;
    if (this.pointers.size === 0) this.isDragging = false;
    this.pointers.set(event.pointerId, [event.clientX, event.clientY]);
  }

  onMove(event) {
    const last = this.pointers.get(event.pointerId);
    const now = [event.clientX, event.clientY];
    const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
    if (!last || (!this.isDragging && distance(last, now) < DRAG)) return;
    this.isDragging = true;
    this.surface.setPointerCapture(event.pointerId);
    const other = [...this.pointers.values()].find((each) => each !== last);
    if (other) this.zoomBy(distance(now, other) / (distance(last, other) || 1), other);
    else this.panBy(now[0] - last[0], now[1] - last[1]);
    this.pointers.set(event.pointerId, now);
  }
}
