// The 3D view's camera: between the base frame and the screen. It belongs to viser, whose version is fixed.
import { $ } from "./dom.js";

export const add = (a, b, times = 1) => a.map((value, n) => value + times * b[n]);
export const dot = (a, b) => a.reduce((sum, value, n) => sum + value * b[n], 0);
const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];

// Quaternions are x, y, z, w.
export function compose(p, q) {
  const [u, v] = [p.slice(0, 3), q.slice(0, 3)];
  const product = [...add(add(cross(u, v), v, p[3]), u, q[3]), p[3] * q[3] - dot(u, v)];
  return product.map((part) => part / Math.hypot(...product));
}

function rotate([x, y, z, w], v) {
  const twist = cross([x, y, z], v);
  return add(add(v, twist, 2 * w), cross([x, y, z], twist), 2);
}

const viser = () => $("view").contentWindow.__viserMutable;

// three.js has y up, and viser turns the whole scene to suit it.
function toThree(point, back = false) {
  const [w, x, y, z] = viser().nodePoseData[""]?.wxyz ?? [0.5, -0.5, 0.5, 0.5];
  return rotate([x, y, z, back ? -w : w], point);
}

const followed = new WeakSet();

// The camera as it is now, or null while the view is loading. `moved` is called whenever it has.
export function camera(moved) {
  const { camera, cameraControl } = viser() ?? {};
  if (!camera || !cameraControl) return null;
  if (!followed.has(cameraControl)) for (const type of ["update", "sleep"]) cameraControl.addEventListener(type, moved);
  followed.add(cameraControl);
  const { clientWidth: width, clientHeight: height } = $("view");
  const eye = toThree(camera.position.toArray(), true);
  // viser starts with a lens of 75°, and at (3, 3, 3). The console's lens comes first, and then its place.
  if (Math.round(camera.fov) === 75 || eye.every((part) => Math.abs(part - 3) < 1e-4)) return null;
  const [right, up, ahead] = [[1, 0, 0], [0, 1, 0], [0, 0, -1]].map((axis) => toThree(rotate(camera.quaternion.toArray(), axis), true));
  const focal = height / 2 / Math.tan((camera.fov * Math.PI) / 360);
  const depth = (point) => dot(add(point, eye, -1), ahead);
  return {
    ahead,
    depth,
    metresPerPixel: (point) => depth(point) / focal,
    project(point) {
      const [away, scale] = [add(point, eye, -1), focal / Math.max(depth(point), 1e-3)];
      return [width / 2 + scale * dot(away, right), height / 2 - scale * dot(away, up)];
    },
    // Where the line of sight through a pixel meets the plane through `point`.
    hit([x, y], point, normal) {
      const sight = add(add(ahead, right, (x - width / 2) / focal), up, (height / 2 - y) / focal);
      const far = dot(add(point, eye, -1), normal) / dot(sight, normal);
      return add(eye, sight, far > 0 ? Math.min(far, 8) : 8);
    },
  };
}

// From a side of the arm as it first faced; without one, from where the view began.
export function lookFrom(side) {
  const { cameraControl, resetCameraPose } = viser() ?? {};
  if (!cameraControl) return;
  resetCameraPose(false);
  if (!side) return;
  const target = cameraControl.getTarget().toArray();
  const [x, y] = toThree(target, true);
  const [c, s] = [x, y].map((part) => part / Math.hypot(x, y));
  const away = { front: [c, s, 0.001], side: [s, -c, 0.001], top: [0.002 * c, 0.002 * s, 1] }[side];
  cameraControl.setLookAt(...add(target, toThree(away), cameraControl.distance), ...target, false);
}
