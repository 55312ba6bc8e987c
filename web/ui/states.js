// How the states that Decant gives views and sinks are shown: a tone, a sign and a word.
import { badge } from './widgets.js';

const looks = {
  QUARANTINED: ['bad', 'cross', 'Quarantined'],
  UNCHECKED: ['bad', 'ring', 'Unchecked'],
  UNUSABLE: ['bad', 'cross', 'Unusable'],
  FAILING: ['bad', 'warn', 'Failing'],
  BUILDING: ['busy', 'refresh', 'Building'],
  UNUSED: ['warn', 'forward', 'Unused'],
  PAUSED: ['plain', 'pause', 'Paused'],
  STALE: ['warn', 'warn', 'Stale'],
  EMPTY: ['plain', 'ring', 'Empty'],
  INCOMPLETE: ['warn', 'ring', 'Incomplete'],
  HEALTHY: ['good', 'check', 'Healthy'],
  STARTING: ['busy', 'refresh', 'Starting'],
  RUNNING: ['good', 'check', 'Running'],
};

const lookOf = state => looks[state] ?? ['plain', 'ring', state];

export const toneOf = state => lookOf(state)[0];

export const wordFor = state => lookOf(state)[2];

export const stateBadge = state => badge(...lookOf(state));
