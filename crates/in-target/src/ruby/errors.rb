# frozen_string_literal: true

module Casebook
  # The text of an exception. A class's own `message` is the program's code, so it is run only for an
  # error that `is_fatal`, whose message Ruby or the test runner is about to ask for anyway.
  module Errors
    CAUSES = 3
    TEXT, CAUSE = %i[to_s cause].map { |name| Exception.instance_method(name) }
    NAME, RECEIVER = %i[name receiver].map { |name| NameError.instance_method(name) }
    # They add hints to the messages of Ruby's own errors.
    HINTERS = /\A(DidYouMean|ErrorHighlight)::/
    INSPECTS_RECEIVER = (RUBY_VERSION.split('.').map(&:to_i) <=> [3, 3]).negative?

    class << self
      def complaint(error, is_fatal: false)
        "#{Values.type(error)}: #{message(error, is_fatal: is_fatal)}"
      end

      # The message, and a line for each exception that led to this one.
      def story(error, is_fatal: false)
        lines = causes(error).first(CAUSES).map { |cause| "caused by #{complaint(cause, is_fatal: is_fatal)}" }
        [message(error, is_fatal: is_fatal), *lines].join("\n")
      end

      def causes(error)
        Enumerator.produce(CAUSE.bind_call(error)) { |one| CAUSE.bind_call(one) }.lazy.take_while { |one| Exception === one }
      end

      # Ruby 3.1 appends a picture of the source line, and Ruby 3.4 draws one for a syntax error.
      def message(error, is_fatal: false, depth: 1)
        text = missing_name(error) || (is_fatal || Values::RUNS_INSPECT || plain?(error) ? error.message : stored(error, depth))
        text = String.new(text.to_s, encoding: 'UTF-8').scrub
        return text[/\^~* (.+)/, 1] || text.lines.first.to_s.chomp.sub(/\A\S+:\d+: /, '') if SyntaxError === error

        text.sub(/\n\n.*\n *\^+(?=\n|\z)/, '').gsub(/\A\n+|\n+\z/, '')
      rescue StandardError
        '(its message cannot be read)'
      end

      private

      def plain?(error)
        %i[message to_s].all? do |name|
          method = Real::METHOD.bind_call(error, name)
          !method.source_location || HINTERS.match?(Real::NAME.bind_call(method.owner))
        end
      end

      # What it was raised with, and the fields that its own `message` would draw on.
      def stored(error, depth)
        text = TEXT.bind_call(error)
        fields = Values.new.outline(error, depth)
        [(text unless text == Values.type(error)), ("(#{fields})" unless fields.empty?)].compact.join(' ')
      end

      # Ruby makes this message by calling `inspect` on the receiver. These are a later Ruby's words.
      def missing_name(error)
        return unless INSPECTS_RECEIVER && NameError === error && !Values::RUNS_INSPECT

        receiver = RECEIVER.bind_call(error)
        name = NAME.bind_call(error)
        return if Values.simple?(receiver) || !(Symbol === name) || (Module === receiver && name.match?(/\A[A-Z@]/))

        owner = Module === receiver ? Real::SINGLETON.bind_call(receiver) : Real::CLASS.bind_call(receiver)
        subject = Module === receiver ? Values.new.preview(receiver) : "an instance of #{Values.type(receiver)}"
        return "private method `#{name}' called for #{subject}" if Real::DEFINES_PRIVATE.bind_call(owner, name)
        return "method `#{name}' cannot be called here for #{subject}" if Real.defines?(owner, name)

        "undefined #{'local variable or ' unless NoMethodError === error}method `#{name}' for #{subject}"
      rescue ArgumentError
        nil # It has no receiver, so the program wrote its message.
      end
    end
  end
end
