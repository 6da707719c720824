// What the server and the page send each other.

export const USERS = ['Ada', 'Grace'];

export interface Message {
  /** The sender makes this up, so that a message that is sent again is stored only once. */
  id: string;
  from: string;
  text: string;
}

export interface Export {
  name: string;
  jobId: string;
}

export interface Job {
  percent: number;
}
