;;; emacs_driver.el --- Utilities for the Emacs tests  -*- lexical-binding: t; -*-

;; Native compilation needs a C tool chain that matches this Emacs.
(setq native-comp-jit-compilation nil native-comp-enable-subr-trampolines nil)
(setq package-archives nil debug-on-error t)
(setq last-nonmenu-event ?\r)           ; Otherwise Eglot opens a mouse menu.

(defvar results nil)
(defvar answers nil "The input for the next prompts.  \"\" selects the default.")
(defvar prompts nil)

(defun set-result (key value)
  (setq results (plist-put results key value)))

(defmacro wait-until (condition)
  "Return the first non-nil value of CONDITION, or signal an error on timeout."
  `(let ((deadline (+ (float-time) 60)) value)
     (while (not (setq value ,condition))
       (when (> (float-time) deadline)
         (error "Timed out waiting for %S; buffer text: %S" ',condition (buffer-string)))
       (accept-process-output nil 0.05))
     value))

(defun buffer-contains-p (text)
  (string-search text (buffer-string)))

(defun pop-answer (prompt)
  (push (substring-no-properties prompt) prompts)
  (or (pop answers) (error "Unexpected prompt: %s" prompt)))

(advice-add 'read-string :override (lambda (prompt &rest _) (pop-answer prompt)))
(advice-add 'completing-read :override
            (lambda (prompt choices &optional _test _match _initial _history default &rest _)
              (let ((answer (pop-answer prompt)))
                (cond ((equal answer "") default)
                      ((test-completion answer choices) answer)
                      (t (error "Answer %S is not one of the choices %S"
                                answer (all-completions "" choices)))))))

(defun write-results ()
  "Write `results' and `prompts' as JSON to the file that $RESULTS_PATH names."
  (set-result :prompts (vconcat (reverse prompts)))
  (let ((coding-system-for-write 'utf-8))
    (write-region (decode-coding-string (json-serialize results) 'utf-8)
                  nil (getenv "RESULTS_PATH"))))
