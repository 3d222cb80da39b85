const DIGITS = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,5}))?$/i;
const SPECIAL = ["NaN", "Infinity", "-Infinity"];

/** @typedef {Decimal | string | number | bigint} Numeric */

/**
 * An exact decimal number that keeps its scale, such as 12.50, or `NaN`, `Infinity` or `-Infinity`. It is immutable.
 *
 * Its methods are exact. JavaScript's operators, as in `total > 100`, take it as the nearest double.
 */
export class Decimal {
  /** The bundler renames a class that refers to itself. */
  static name = "Decimal";

  /** @param {Numeric} value */
  constructor(value) {
    const text = String(value);
    /** @readonly */
    this.text = /^-?(0|[1-9]\d*)(\.\d+)?$/.test(text) || SPECIAL.includes(text) ? text : format(...parse(text));
    Object.freeze(this);
  }

  /** @param {Numeric} other */
  plus(other) {
    const [left, right, scale] = aligned(this, other);
    return new Decimal(format(left + right, scale));
  }

  /** @param {Numeric} other */
  minus(other) {
    const [left, right, scale] = aligned(this, other);
    return new Decimal(format(left - right, scale));
  }

  /** @param {Numeric} other */
  times(other) {
    const [[left, leftScale], [right, rightScale]] = [parse(this), parse(other)];
    return new Decimal(format(left * right, leftScale + rightScale));
  }

  /**
   * Rounds half away from zero, as SQL does, to `scale` digits after the point.
   * @param {Numeric} other
   * @param {number} scale
   */
  dividedBy(other, scale) {
    if (!Number.isInteger(scale) || scale < 0) throw new RangeError("give the number of digits after the point");
    const [left, right] = aligned(this, other);
    const doubled = (2n * left * 10n ** BigInt(scale)) / right;
    return new Decimal(format((doubled + (doubled < 0n ? -1n : 1n)) / 2n, scale));
  }

  /** As `dividedBy` does. */
  round(scale = 0) {
    return this.dividedBy(1, scale);
  }

  /**
   * -1, 0 or 1 as this is less than the other, equal or greater. `NaN` is the greatest, as in PostgreSQL.
   * @param {Numeric} other
   */
  compare(other) {
    const ranks = [this, other].map((each) => [0, 2, 1, -1][SPECIAL.indexOf(String(each)) + 1]);
    const [left, right] = ranks.some(Boolean) ? ranks : aligned(this, other);
    return left < right ? -1 : left > right ? 1 : 0;
  }

  /** @param {Numeric} other */
  equals(other) {
    return this.compare(other) === 0;
  }

  valueOf() {
    return Number(this.text);
  }

  toString() {
    return this.text;
  }

  /** @returns {unknown} A string, as in the native format. */
  toJSON() {
    return this.text;
  }
}

/**
 * @param {Numeric} value
 * @returns {[bigint, number]} Its digits, and how many of them are after the point.
 */
function parse(value) {
  const parts = DIGITS.exec(String(value));
  if (!parts) throw new RangeError("a value is not a finite decimal number");
  const [, sign, whole, fraction = "", exponent = "0"] = parts;
  const [digits, scale] = [BigInt(sign + whole + fraction), fraction.length - Number(exponent)];
  return scale < 0 ? [digits * 10n ** BigInt(-scale), 0] : [digits, scale];
}

/**
 * @param {Numeric} one
 * @param {Numeric} other
 * @returns {[bigint, bigint, number]} The digits of both at one scale, and that scale.
 */
function aligned(one, other) {
  const [[left, leftScale], [right, rightScale]] = [parse(one), parse(other)];
  const scale = Math.max(leftScale, rightScale);
  return [left * 10n ** BigInt(scale - leftScale), right * 10n ** BigInt(scale - rightScale), scale];
}

/**
 * @param {bigint} digits
 * @param {number} scale
 */
function format(digits, scale) {
  const text = String(digits < 0n ? -digits : digits).padStart(scale + 1, "0");
  const point = text.length - scale;
  return `${digits < 0n ? "-" : ""}${text.slice(0, point)}${scale > 0 ? "." : ""}${text.slice(point)}`;
}
