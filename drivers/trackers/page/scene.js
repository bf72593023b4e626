// What is drawn over the passthrough picture: a panel with the cell's state, and the take's path.

const MOST_POINTS = 20000;
const SPACING = 0.003;
const PANEL = { width: 0.44, height: 0.19, below: 0.2, distance: 0.7 };

const VERTEX = `
  uniform mat4 projection, view, model;
  attribute vec3 point;
  varying vec2 spot;
  void main() {
    spot = vec2(0.5 + point.x, 0.5 - point.y);
    gl_Position = projection * view * model * vec4(point, 1.0);
    gl_PointSize = 6.0;
  }`;
const FRAGMENT = `
  precision mediump float;
  uniform sampler2D picture;
  uniform bool isPanel;
  varying vec2 spot;
  void main() {
    gl_FragColor = isPanel ? texture2D(picture, spot) : vec4(1.0, 0.6, 0.0, 1.0);
  }`;

export class Scene {
  #points = 0;
  #last = null;
  #painted = "";

  constructor(session) {
    const gl = (this.gl = document.createElement("canvas").getContext("webgl", { xrCompatible: true }));
    this.layer = new XRWebGLLayer(session, gl, { depth: false, antialias: false });
    session.updateRenderState({ baseLayer: this.layer });

    this.program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.bindAttribLocation(this.program, 0, "point");
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    const names = ["projection", "view", "model", "isPanel"];
    this.uniforms = Object.fromEntries(names.map((name) => [name, gl.getUniformLocation(this.program, name)]));

    // One buffer holds the panel's four corners, and then the path.
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, 12 * (4 + MOST_POINTS), gl.DYNAMIC_DRAW);
    gl.bufferSubData(gl.ARRAY_BUFFER, 0, new Float32Array([-0.5, -0.5, 0, 0.5, -0.5, 0, -0.5, 0.5, 0, 0.5, 0.5, 0]));
    gl.enableVertexAttribArray(0);
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);

    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
    gl.pixelStorei(gl.UNPACK_PREMULTIPLY_ALPHA_WEBGL, true);
    this.pen = new OffscreenCanvas(768, 332).getContext("2d", { willReadFrequently: true });
  }

  clearPath() {
    [this.#points, this.#last] = [0, null];
  }

  /** Past MOST_POINTS, the oldest points make way. */
  extendPath(point) {
    if (this.#last && Math.hypot(...point.map((value, i) => value - this.#last[i])) < SPACING) return;
    this.gl.bufferSubData(this.gl.ARRAY_BUFFER, 12 * (4 + (this.#points++ % MOST_POINTS)), new Float32Array(point));
    this.#last = point;
  }

  /** `state` is what the panel shows; without it there is no panel. */
  draw(viewer, state) {
    const { gl, uniforms } = this;
    if (state) this.#paint(state);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.layer.framebuffer);
    gl.clear(gl.COLOR_BUFFER_BIT);
    const head = DOMMatrix.fromFloat32Array(viewer.transform.matrix);
    const panel = head.translate(0, -PANEL.below, -PANEL.distance).scale(PANEL.width, PANEL.height);
    for (const eye of viewer.views) {
      const { x, y, width, height } = this.layer.getViewport(eye);
      gl.viewport(x, y, width, height);
      gl.uniformMatrix4fv(uniforms.projection, false, eye.projectionMatrix);
      gl.uniformMatrix4fv(uniforms.view, false, eye.transform.inverse.matrix);
      this.#shape(new DOMMatrix(), gl.POINTS, 4, Math.min(this.#points, MOST_POINTS));
      if (state) this.#shape(panel, gl.TRIANGLE_STRIP, 0, 4);
    }
  }

  #shape(model, kind, first, count) {
    this.gl.uniformMatrix4fv(this.uniforms.model, false, model.toFloat32Array());
    this.gl.uniform1i(this.uniforms.isPanel, kind !== this.gl.POINTS);
    if (count) this.gl.drawArrays(kind, first, count);
  }

  #paint(state) {
    if (this.#painted === (this.#painted = JSON.stringify(state))) return;
    const { gl, pen } = this;
    const { width, height } = pen.canvas;
    pen.clearRect(0, 0, width, height);
    pen.fillStyle = state.alarm ? "#a01818e0" : state.limit ? "#8a5a00e0" : state.clutch ? "#0f6b3fe0" : "#14181de0";
    pen.fillRect(0, 0, width, height);
    pen.fillStyle = "white";
    pen.font = "bold 56px sans-serif";
    pen.fillText(state.state, 24, 68);
    pen.font = "34px sans-serif";
    const lines = state.hint.match(/\S.{0,41}(?=\s|$)|\S+/g) ?? [];
    lines.slice(0, 3).forEach((line, i) => pen.fillText(line, 24, 120 + 42 * i, width - 48));
    pen.fillStyle = state.recording ? "#ffb3a7" : "#b8c0c8";
    pen.fillText(state.take, 24, height - 68, width - 48);
    pen.fillText((state.last ?? "").slice(0, 80), 24, height - 24, width - 48);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, pen.getImageData(0, 0, width, height));
  }
}
