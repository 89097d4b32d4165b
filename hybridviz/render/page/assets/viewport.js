// Panning and zooming by mouse, wheel, trackpad and touch.

const MIN_SCALE = 0.05;
const MAX_SCALE = 5;
const USUAL_SCALE = 1.3; // pixels for each point
const READABLE_SCALE = 1.05;
const MARGIN = 28;
const DRAG = 5; // pixels that a pointer may slip and still click

export class Viewport {
  /** `content` is the group within the `surface` that moves. */
  constructor(surface, content) {
    Object.assign(this, { surface, content, x: 0, y: 0, scale: 1, isDragging: false, pointers: new Map() });
    surface.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    surface.addEventListener("pointerdown", (event) => this.onDown(event));
    surface.addEventListener("pointermove", (event) => this.onMove(event));
    for (const end of ["pointerup", "pointercancel"]) {
      window.addEventListener(end, (event) => this.pointers.delete(event.pointerId));
    }
  }

  get place() {
    return { x: this.x, y: this.y, scale: this.scale };
  }

  moveTo({ x, y, scale = this.scale }) {
    Object.assign(this, { x, y, scale });
    this.content.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  panBy(right, down) {
    this.moveTo({ x: this.x + right, y: this.y + down });
  }

  /** About a point of the window, or else the middle. */
  zoomBy(factor, about) {
    const { left, top, width, height } = this.surface.getBoundingClientRect();
    const [x, y] = about ? [about[0] - left, about[1] - top] : [width / 2, height / 2];
    const scale = Math.min(Math.max(this.scale * factor, MIN_SCALE), MAX_SCALE);
    const ratio = scale / this.scale;
    this.moveTo({ x: x - (x - this.x) * ratio, y: y - (y - this.y) * ratio, scale });
  }

  /** All of a layout. If it must stay `readable`, a large one shows from its top, at `middle`. */
  fit(layout, readable = false, middle = layout.width / 2) {
    const { width, height } = this.surface.getBoundingClientRect();
    const whole = Math.min((width - 2 * MARGIN) / layout.width, (height - 2 * MARGIN) / layout.height);
    const scale = Math.max(Math.min(whole, USUAL_SCALE), readable ? READABLE_SCALE : MIN_SCALE);
    const x = width / 2 - scale * (layout.width * scale > width ? middle : layout.width / 2);
    this.moveTo({ x, y: Math.max((height - layout.height * scale) / 2, MARGIN), scale });
  }

  /** Moves no further than it takes to show a box, or the top of one that is too large. */
  bringIntoView([x, y, wide, high]) {
    const { width, height } = this.surface.getBoundingClientRect();
    const shift = (start, length, room) => {
      if (start >= 0 && start + length <= room) return 0;
      if (length > room - 2 * MARGIN) return start < room && start + length > 0 ? 0 : MARGIN - start;
      return start < 0 ? MARGIN - start : room - MARGIN - start - length;
    };
    const { scale } = this;
    this.panBy(
      shift(this.x + x * scale, wide * scale, width),
      shift(this.y + y * scale, high * scale, height),
    );
  }

  onWheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
    const [right, down] = [event.deltaX * unit, event.deltaY * unit];
    // A pinch on a trackpad arrives as the wheel with Ctrl.
    if (event.ctrlKey || event.metaKey) {
      this.zoomBy(Math.exp(-Math.max(Math.min(down, 25), -25) / 100), [event.clientX, event.clientY]);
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
